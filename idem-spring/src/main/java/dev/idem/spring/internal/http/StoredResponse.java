package dev.idem.spring.internal.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.IdemException;
import dev.idem.spi.Reply;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.web.server.ResponseStatusException;

/**
 * A response as it is kept. {@code docs/storage.md} gives the bytes.
 *
 * @param sentAsError whether the server's error page made the body; then the body here is the error's message
 */
@SuppressWarnings("ArrayRecordComponent")
public record StoredResponse(int status, List<Header> headers, byte[] body, boolean sentAsError) {

    private static final byte RESPONSE = 'H';
    private static final byte ERROR = 'E';

    private static final Set<String> NEVER_KEPT = Set.of(
            "set-cookie",
            "set-cookie2",
            "connection",
            "keep-alive",
            "proxy-authenticate",
            "proxy-authorization",
            "proxy-connection",
            "te",
            "trailer",
            "transfer-encoding",
            "upgrade",
            "content-length",
            "date");

    /** One value. It replaces what outer filters have set under its name, or joins it. */
    public record Header(String name, String value, boolean replaces) {}

    /** Returns what stands for an exception that the server's own error handling answers. */
    public static StoredResponse error(Throwable thrown, List<Header> headers) {
        String reason = thrown instanceof ResponseStatusException known ? known.getReason() : null;
        return new StoredResponse(
                Problems.statusOf(thrown), headers, reason == null ? new byte[0] : reason.getBytes(UTF_8), true);
    }

    public boolean isClientError() {
        return status >= 400 && status < 500;
    }

    /** Returns what this response says of work that has failed. */
    public Reply.Kind kindOfError() {
        return switch (status) {
            case 401, 403, 408, 409, 423, 425, 429 -> Reply.Kind.CALLER_ERROR_FOR_NOW;
            default -> isClientError() ? Reply.Kind.CALLER_ERROR : Reply.Kind.ERROR;
        };
    }

    public @Nullable String errorMessage() {
        return body.length == 0 ? null : new String(body, UTF_8);
    }

    /** Returns what the handler changed between two views of the headers, without what must not be sent twice. */
    public static List<Header> changes(Map<String, List<String>> before, Map<String, List<String>> after) {
        List<String> connection = after.get("Connection");
        Set<String> hopByHop = connection == null
                ? Set.of()
                : connection.stream()
                        .flatMap(value -> Stream.of(value.split(",", -1)))
                        .map(name -> name.strip().toLowerCase(Locale.ROOT))
                        .collect(Collectors.toSet());
        List<Header> headers = new ArrayList<>();
        after.forEach((name, values) -> {
            String lower = name.toLowerCase(Locale.ROOT);
            if (NEVER_KEPT.contains(lower) || hopByHop.contains(lower) || lower.startsWith("access-control-allow-")) {
                return;
            }
            List<String> old = before.getOrDefault(name, List.of());
            boolean added = !old.isEmpty()
                    && values.size() >= old.size()
                    && values.subList(0, old.size()).equals(old);
            for (int i = added ? old.size() : 0; i < values.size(); i++) {
                headers.add(new Header(name, values.get(i), i == 0));
            }
        });
        return headers;
    }

    /** Returns null if a header is too long for the format. */
    public byte @Nullable [] encode() {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream(body.length + 128);
        DataOutputStream out = new DataOutputStream(bytes);
        try {
            out.writeByte(sentAsError ? ERROR : RESPONSE);
            out.writeShort(status);
            for (Header header : headers) {
                out.writeByte(header.replaces ? '=' : '+');
                out.writeUTF(header.name);
                out.writeUTF(header.value);
            }
            out.writeByte(0);
            out.write(body);
        } catch (IOException e) {
            return null;
        }
        return bytes.toByteArray();
    }

    /** Refuses the repeat as a duplicate if the bytes are not a response. */
    public static StoredResponse decode(byte[] stored, String operation) {
        DataInputStream in = new DataInputStream(new ByteArrayInputStream(stored));
        try {
            byte kind = in.readByte();
            if (kind != RESPONSE && kind != ERROR) {
                throw new IOException("The stored result is not an HTTP response");
            }
            int status = in.readUnsignedShort();
            List<Header> headers = new ArrayList<>();
            for (byte mode = in.readByte(); mode != 0; mode = in.readByte()) {
                headers.add(new Header(in.readUTF(), in.readUTF(), mode == '='));
            }
            return new StoredResponse(status, headers, in.readAllBytes(), kind == ERROR);
        } catch (IOException e) {
            throw new IdemException.Duplicate(operation, e);
        }
    }
}
