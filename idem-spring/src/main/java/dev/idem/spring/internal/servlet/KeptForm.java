package dev.idem.spring.internal.servlet;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.spring.internal.buffer.Buffers;
import dev.idem.spring.internal.buffer.Spool;
import dev.idem.spring.internal.http.FormFields;
import dev.idem.spring.internal.http.RequestContent;
import dev.idem.spring.internal.servlet.io.KeptBodyRequest;
import jakarta.servlet.ServletRequestWrapper;
import jakarta.servlet.http.HttpServletRequest;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.Charset;
import java.util.Collections;
import java.util.Enumeration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.http.MediaType;

/**
 * A posted form that the guard can look at before the handler has chosen how to read it.
 *
 * <p>A container parses a form once, in the charset of that moment, and its bytes are then gone. So if nothing has made the
 * container parse the form by the time the guard needs it, this class takes the bytes and serves them, and their fields, in
 * the container's place. Otherwise it changes nothing. {@link FormFilter} lets code outside the handler see it too.
 */
final class KeptForm extends KeptBodyRequest {

    private final int maxBytes;
    private final Buffers buffers;
    private boolean taken;
    private boolean peeking;
    private @Nullable InputStream body;
    private FormLimits.Parsed parsed = new FormLimits.Parsed(FormFields.NONE, true);

    /** What the application gets if it asks for parameters. It can still read the bytes, which are then the content. */
    private @Nullable RuntimeException refusal;

    /** The fields as they were first read by the application, whose charset then stays. */
    private @Nullable Map<String, List<String>> decoded;

    private KeptForm(HttpServletRequest request, int maxBytes, Buffers buffers) {
        super(request);
        this.maxBytes = maxBytes;
        this.buffers = buffers;
    }

    /**
     * Returns the request with a {@code KeptForm} in it, if it is a posted form. That goes beneath the wrappers of all
     * filters, so that one which escapes or decrypts parameters still does. Without {@link FormFilter}, as in MockMvc, there
     * may be no wrapper.
     */
    static HttpServletRequest insertInto(IncomingServletRequest incoming, int maxBytes, Buffers buffers) {
        HttpServletRequest request = incoming.request();
        if (!incoming.isPostedForm()
                || request.getContentLengthLong() > maxBytes
                || incoming.unwrap(KeptForm.class) != null) {
            return request;
        }
        if (!(request instanceof ServletRequestWrapper outermost)) {
            return new KeptForm(request, maxBytes, buffers);
        }
        ServletRequestWrapper innermost = outermost;
        while (innermost.getRequest() instanceof ServletRequestWrapper next) {
            innermost = next;
        }
        innermost.setRequest(new KeptForm((HttpServletRequest) innermost.getRequest(), maxBytes, buffers));
        return request;
    }

    /**
     * Takes the form's bytes, unless something has read them. Returns its fields, or none unless all of them are served here.
     */
    FormFields take() throws IOException {
        if (!taken) {
            taken = true;
            read();
        }
        return parsed.whole() ? parsed.fields() : FormFields.NONE;
    }

    /** Reads parameters for the guard, and leaves their charset open. */
    <T extends @Nullable Object> T peek(Supplier<T> reading) {
        Map<String, List<String>> before = decoded;
        peeking = true;
        try {
            take();
            return reading.get();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        } finally {
            peeking = false;
            decoded = before;
        }
    }

    Charset charset() {
        if (!hasChosenEncoding() && getServletContext().getServerInfo().startsWith("jetty")) {
            // Jetty decodes a form as its Content-Type says, whatever charset a filter has set.
            MediaType type = RequestContent.mediaType(getContentType());
            return type == null || type.getCharset() == null ? UTF_8 : type.getCharset();
        }
        String name = getCharacterEncoding();
        return name == null ? ISO_8859_1 : Charset.forName(name);
    }

    @Override
    protected @Nullable InputStream keptBody() {
        return body;
    }

    @Override
    public @Nullable String getParameter(String name) {
        String[] values = getParameterValues(name);
        return values == null || values.length == 0 ? null : values[0];
    }

    @Override
    public String @Nullable [] getParameterValues(String name) {
        if (refusal != null) {
            return getParameterMap().get(name);
        }
        String[] ofContainer = super.getParameterValues(name);
        List<String> ofForm = decoded().get(name);
        return ofForm == null
                ? ofContainer
                : Stream.concat(Stream.ofNullable(ofContainer).flatMap(Stream::of), ofForm.stream())
                        .toArray(String[]::new);
    }

    @Override
    public Enumeration<String> getParameterNames() {
        return Collections.enumeration(getParameterMap().keySet());
    }

    @Override
    public Map<String, String[]> getParameterMap() {
        if (refusal != null && !peeking) {
            throw refusal;
        }
        if (refusal != null) {
            Map<String, String[]> ofQuery = new LinkedHashMap<>();
            FormFields.ofQuery(getQueryString())
                    .decode(UTF_8)
                    .forEach((name, values) -> ofQuery.put(name, values.toArray(String[]::new)));
            return ofQuery;
        }
        if (decoded().isEmpty()) {
            return super.getParameterMap();
        }
        Map<String, String[]> all = new LinkedHashMap<>(super.getParameterMap());
        decoded().keySet().forEach(name -> all.put(name, getParameterValues(name)));
        return Collections.unmodifiableMap(all);
    }

    private Map<String, List<String>> decoded() {
        if (parsed.fields().bytes().isEmpty()) {
            return Map.of();
        }
        decoded = decoded != null ? decoded : parsed.fields().decode(charset());
        return decoded;
    }

    private void read() throws IOException {

        Spool form = buffers.spool(maxBytes);
        try {
            form.appendAll(getRequest().getInputStream(), getContentLengthLong());
        } catch (IllegalStateException aFilterHasTheReader) {
            return;
        }
        if (form.size() == 0) {
            return;
        }
        FormLimits limits = FormLimits.of(this);
        // A form that is too long for the container stays in its spool, and has no fields.
        byte[] bytes = form.size() > limits.maxBytes() ? null : buffers.bytesOfForm(form);
        body = form.open();
        try {
            if (!containerHasFields()) {
                parsed = bytes == null ? limits.tooLong() : limits.parse(bytes, FormFields.ofQuery(getQueryString()));
            }
        } catch (RuntimeException e) {
            // The form is over a limit. Jetty 12.1 says so itself, even when it has no bytes left to parse.
            refusal = e;
        }
    }

    /** MockMvc serves a form as parameters and as a stream at once. */
    private boolean containerHasFields() {
        int values = super.getParameterMap().values().stream()
                .mapToInt(each -> each.length)
                .sum();
        return values > FormFields.ofQuery(getQueryString()).valueCount();
    }
}
