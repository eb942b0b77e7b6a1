package dev.idem.spring.internal.servlet.io;

import dev.idem.spring.internal.buffer.Spool;
import dev.idem.spring.internal.http.StoredResponse;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** Writes a finished response, or a part of one, to the container's. */
public final class ServletResponses {
    private ServletResponses() {}

    /** Writes a response that no handler made on this request. */
    public static void send(StoredResponse stored, HttpServletResponse to) throws IOException {
        for (StoredResponse.Header header : stored.headers()) {
            if (header.replaces()) {
                to.setHeader(header.name(), header.value());
            } else {
                to.addHeader(header.name(), header.value());
            }
        }
        if (stored.sentAsError()) {
            sendError(to, stored.status(), stored.errorMessage());
            return;
        }
        to.setStatus(stored.status());
        if (stored.body().length > 0) {
            to.setContentLength(stored.body().length);
            to.getOutputStream().write(stored.body());
        }
    }

    /** Writes a whole body. */
    public static void send(Spool whole, HttpServletResponse to) throws IOException {
        to.setContentLengthLong(whole.size());
        whole.writeTo(to.getOutputStream());
    }

    public static void sendError(HttpServletResponse to, int status, @Nullable String message) throws IOException {
        if (message == null) {
            to.sendError(status);
        } else {
            to.sendError(status, message);
        }
    }
}
