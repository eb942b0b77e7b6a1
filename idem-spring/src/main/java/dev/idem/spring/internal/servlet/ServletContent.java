package dev.idem.spring.internal.servlet;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.spring.internal.buffer.Buffers;
import dev.idem.spring.internal.buffer.Spool;
import dev.idem.spring.internal.http.FormFields;
import dev.idem.spring.internal.http.HandlerRules;
import dev.idem.spring.internal.http.RequestContent;
import dev.idem.spring.internal.servlet.io.KeptBodyRequest;
import jakarta.servlet.DispatcherType;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.Part;
import java.io.IOException;
import java.io.InputStream;
import java.io.PushbackInputStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.http.MediaType;
import org.springframework.web.multipart.MultipartException;

/**
 * Reads a servlet request for its digest, and keeps what that uses up. A form or an upload can be read as fields or as
 * bytes, but not as both, so those are read only once the handler's arguments have had their turn.
 */
final class ServletContent {

    private final IncomingServletRequest incoming;
    private final HttpServletRequest request;
    private final @Nullable MediaType type;
    private final HandlerRules rules;
    private final Buffers buffers;
    private final RequestContent content;
    private final @Nullable KeptForm form;
    private boolean bodyIsRead;
    private @Nullable Spool spool;
    private @Nullable InputStream kept;

    /** Null unless the body is large, and is read only once something wants more than its first byte. */
    private @Nullable OnDemand onDemand;

    private RequestContent.@Nullable Digests digests;

    /** Any other body is read before it is bound to objects, so that one past the limits is refused first. */
    ServletContent(HandlerRules rules, IncomingServletRequest incoming, Buffers buffers) throws IOException {
        this.incoming = incoming;
        this.request = incoming.request();
        this.type = RequestContent.mediaType(request.getContentType());
        this.rules = rules;
        this.buffers = buffers;
        this.content = rules.content(incoming.method(), request.getRequestURI());
        this.form = incoming.unwrap(KeptForm.class);
        if (request.getDispatcherType() == DispatcherType.INCLUDE) {
            content.include(incoming.path());
        }
        if (form != null || incoming.isMultipart()) {
            return;
        }
        boolean tooLongToKeep = incoming.declaredLength() > rules.maxBodySize();
        if (incoming.declaresSmallBody()
                || (incoming.isForm() && !tooLongToKeep)
                || incoming.unwrap(RequestBuffer.class) != null) {
            keptBody();
        } else {
            if (incoming.isForm()) {
                // If the container's own limit lets it parse this form, it must do so before the stream is read here.
                request.getParameterMap();
            }
            // Any other type may be one that the handler refuses, and its 415 comes first.
            if (RequestContent.isJson(type)) {
                rules.spoolFor(type, buffers).expect(incoming.declaredLength());
            }
            onDemand = new OnDemand();
        }
    }

    /** Reads a large body that the handler's arguments have left unread, so that it is refused before the key is claimed. */
    void readRest() throws IOException {
        if (onDemand != null) {
            keptBody();
        }
    }

    /** Returns why a large body was refused. A message converter that was reading it may have wrapped or swallowed that. */
    @Nullable
    IdemException refusal() {
        return onDemand != null && onDemand.failure instanceof IdemException refusal ? refusal : null;
    }

    @Nullable
    InputStream keptBodyOnDemand() throws IOException {
        return onDemand != null ? onDemand : keptBody();
    }

    @Nullable
    Spool wholeBody() throws IOException {
        keptBody();
        return spool;
    }

    /** Reads the body if that is still to be done. Returns null if the request itself still serves it. */
    @Nullable
    InputStream keptBody() throws IOException {
        if (onDemand != null) {
            return onDemand.whole();
        }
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
        Spool ofOuter = outer == null ? null : outer.wholeBody();
        if (ofOuter != null) {
            content.body(type, ofOuter, buffers);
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
        Spool body = rules.spoolFor(type, buffers);
        // The container may have parsed a form, and then none of the length that it declares is left to be read.
        if (!incoming.isForm()) {
            body.expect(incoming.declaredLength());
        }
        body.appendAll(sent, incoming.declaredLength());
        content.body(type, body, buffers);
        spool = body;
        return body.open();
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

    /**
     * A large body that has yet to be read. Spring looks at the first byte before it asks whether a converter takes the
     * media type, so that byte alone does not make the guard read the rest. A 415 then costs what it does with no guard.
     */
    private final class OnDemand extends InputStream {
        private final PushbackInputStream sent = new PushbackInputStream(request.getInputStream());
        private int served;
        private @Nullable Exception failure;

        OnDemand() throws IOException {}

        @Override
        public int read() throws IOException {
            if (bodyIsRead || served > 0) {
                return whole().read();
            }
            int first = sent.read();
            if (first >= 0) {
                sent.unread(first);
                served = 1;
            }
            return first;
        }

        @Override
        public int read(byte[] into, int offset, int length) throws IOException {
            return whole().read(into, offset, length);
        }

        @Override
        public int available() throws IOException {
            return whole().available();
        }

        InputStream whole() throws IOException {
            if (!bodyIsRead) {
                bodyIsRead = true;
                try {
                    kept = keep(sent);
                    kept.skipNBytes(served);
                } catch (IOException | RuntimeException e) {
                    failure = e;
                }
            }
            if (failure instanceof IOException broken) {
                throw broken;
            }
            if (failure instanceof RuntimeException refused) {
                throw refused;
            }
            return requireNonNull(kept);
        }
    }
}
