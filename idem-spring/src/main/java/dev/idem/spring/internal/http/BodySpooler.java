package dev.idem.spring.internal.http;

import dev.idem.IdemException;
import java.io.BufferedInputStream;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.SequenceInputStream;
import java.lang.System.Logger.Level;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.StandardOpenOption;
import org.jspecify.annotations.Nullable;
import org.springframework.http.MediaType;

/** Reads a body for its digest, and keeps it to be read again. */
public final class BodySpooler {
    /** A body that was within the limit. */
    public static final class InMemory extends ByteArrayInputStream {
        InMemory(byte[] body) {
            super(body);
        }

        /** Returns the whole body, however much of it has been read. */
        public byte[] whole() {
            return buf;
        }
    }

    private BodySpooler() {}

    /** JSON past the limit is refused. Any other body past it is an upload, and goes to a temporary file. */
    public static InputStream keep(
            InputStream sent, @Nullable MediaType type, long declared, int limit, RequestContent content)
            throws IOException {
        // Memory grows with what arrives, not with what the client says it will send.
        byte[] head = declared > limit ? new byte[0] : sent.readNBytes(limit + 1);
        if (declared <= limit && head.length <= limit) {
            content.body(type, head);
            return new InMemory(head);
        }
        if (RequestContent.isJson(type)) {
            throw tooLarge(limit);
        }
        return spool(new SequenceInputStream(new ByteArrayInputStream(head), sent), content);
    }

    /** Deletes the file of a body that {@link #keep} returned, if it has one. */
    public static void discard(InputStream kept) {
        try {
            kept.close();
        } catch (IOException e) {
            System.getLogger(BodySpooler.class.getName())
                    .log(Level.WARNING, "A request's temporary file stays behind", e);
        }
    }

    public static IdemException tooLarge(int limit) {
        return new IdemException.TooLarge("The body is larger than " + limit + " bytes");
    }

    private static InputStream spool(InputStream sent, RequestContent content) throws IOException {
        FileChannel file = FileChannel.open(
                Files.createTempFile("idem-", ".body"),
                StandardOpenOption.READ,
                StandardOpenOption.WRITE,
                StandardOpenOption.DELETE_ON_CLOSE);
        try {
            sent.transferTo(Channels.newOutputStream(file));
            content.body(Channels.newInputStream(file.position(0)));
            return new BufferedInputStream(Channels.newInputStream(file.position(0)));
        } catch (IOException | RuntimeException e) {
            file.close();
            throw e;
        }
    }
}
