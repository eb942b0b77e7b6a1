package dev.idem.spring.internal.servlet;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.spring.internal.http.BodySpooler;
import dev.idem.spring.internal.http.FormFields;
import dev.idem.spring.internal.http.HandlerRules;
import dev.idem.spring.internal.http.RequestContent;
import jakarta.servlet.DispatcherType;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.Part;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.http.MediaType;
import org.springframework.util.StreamUtils;
import org.springframework.web.multipart.MultipartException;

/**
 * Reads a servlet request for its digest, and keeps what that uses up. A form or an upload can be read as fields or as
 * bytes, but not as both, so those are read only once the handler's arguments have had their turn.
 */
final class ServletContent {

    private final IncomingServletRequest incoming;
    private final HttpServletRequest request;
    private final @Nullable MediaType type;
    private final int limit;
    private final RequestContent content;
    private final @Nullable KeptForm form;
    private boolean bodyIsRead;
    private @Nullable InputStream kept;
    private RequestContent.@Nullable Digests digests;

    /** Reads any other body now, so that one past the limits is refused before it is bound to objects. */
    ServletContent(HandlerRules rules, IncomingServletRequest incoming) throws IOException {
        this.incoming = incoming;
        this.request = incoming.request();
        this.type = RequestContent.mediaType(request.getContentType());
        this.limit = rules.maxBodySize();
        this.content = rules.content(incoming.method(), request.getRequestURI());
        this.form = incoming.unwrap(KeptForm.class);
        if (request.getDispatcherType() == DispatcherType.INCLUDE) {
            content.include(incoming.path());
        }
        if (form == null && !incoming.isMultipart()) {
            keptBody();
        }
    }

    /** Reads the body if that is still to be done. Returns null if the request itself still serves it. */
    @Nullable
    InputStream keptBody() throws IOException {
        if (!bodyIsRead) {
            bodyIsRead = true;
            kept = incoming.isMultipart() ? readUnparsedUpload() : readBody();
        }
        return kept;
    }

    /** Returns whether an upload has gone to the handler as bytes, so that it has no parts. */
    boolean isUnparsedUpload() {
        return kept != null && incoming.isMultipart();
    }

    RequestContent.Digests digests() {
        if (digests == null) {
            try {
                digestRest();
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
            digests = content.finish();
        }
        return digests;
    }

    void close() {
        if (kept != null) {
            BodySpooler.discard(kept);
        }
    }

    private @Nullable InputStream readBody() throws IOException {
        if (form != null && !form.take().bytes().isEmpty()) {
            content.noBody();
            return null;
        }
        if (form == null && incoming.isForm()) {
            // The container parses this form from the request's stream, and must do so before that stream is read here.
            request.getParameterMap();
        }
        // In a forward or an include, the guarded handler further out may have read the body, or may still want to.
        RequestBuffer outer = incoming.unwrap(RequestBuffer.class);
        if (outer != null && outer.keptBody() instanceof BodySpooler.InMemory body) {
            content.body(type, body.whole());
            return null;
        }
        return keep(request.getInputStream());
    }

    /** The stream of an upload has bytes only if the container has not parsed it. */
    private @Nullable InputStream readUnparsedUpload() throws IOException {
        InputStream unparsed = KeptBodyRequest.unlessEmpty(request.getInputStream());
        return unparsed == null ? null : keep(unparsed);
    }

    private InputStream keep(InputStream sent) throws IOException {
        return BodySpooler.keep(StreamUtils.nonClosing(sent), type, request.getContentLengthLong(), limit, content);
    }

    private void digestRest() throws IOException {
        FormFields query = FormFields.ofQuery(request.getQueryString());
        if (!incoming.isMultipart()) {
            keptBody();
            content.parameters(parameters(query));
        } else if (kept != null || request.getContentLengthLong() == 0) {
            if (kept == null) {
                content.emptyUpload();
            }
            // Asking the request for its parameters would make it look for parts.
            content.parameters(query.decode(UTF_8));
        } else {
            content.parameters(parameters(query));
            digestParts();
        }
        bodyIsRead = true;
        content.parameterBytes(
                query, form == null ? FormFields.NONE : form.take(), form == null ? UTF_8 : form.charset());
    }

    private Map<String, List<String>> parameters(FormFields query) {
        Map<String, List<String>> parameters = new HashMap<>();
        try {
            incoming.peek(request::getParameterMap)
                    .forEach((name, values) -> parameters.put(name, Arrays.asList(values)));
        } catch (RuntimeException e) {
            // Jetty and Tomcat 11 refuse to decode a query that is not UTF-8, which the handler may decode itself.
            if (query.isText(UTF_8) || incoming.isForm() || incoming.isMultipart()) {
                throw e;
            }
        }
        return parameters;
    }

    private void digestParts() {
        try {
            List<Part> parts = new ArrayList<>(request.getParts());
            parts.sort(Comparator.comparing(Part::getName));
            for (Part part : parts) {
                if (!content.ignores(part.getName())) {
                    try (InputStream bytes = part.getInputStream()) {
                        content.file(part.getName(), part.getSubmittedFileName(), bytes);
                    }
                }
            }
        } catch (IOException | ServletException e) {
            throw new MultipartException("An upload could not be read", e);
        }
    }
}
