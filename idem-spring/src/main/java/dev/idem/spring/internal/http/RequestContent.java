package dev.idem.spring.internal.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.spi.content.Digester;
import dev.idem.spi.content.IgnoredFields;
import dev.idem.store.Digest;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.Charset;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.http.InvalidMediaTypeException;
import org.springframework.http.MediaType;

/** Digests a request as its client sent it. The parts go in this order: the body, the parameters, the files. */
public final class RequestContent {

    private static final String CSRF = "_csrf";

    private final Set<String> ignoredNames;
    private final IgnoredFields ignoredFields;
    private final Digester digest = new Digester();

    RequestContent(Set<String> ignoredNames, IgnoredFields ignoredFields, String method, String path) {
        this.ignoredNames = ignoredNames;
        this.ignoredFields = ignoredFields;
        digest.text(method).text(path);
    }

    static Set<String> ignoredNames(String[] ignore, HttpSettings settings) {
        return Stream.concat(Stream.of(ignore), Stream.of(CSRF, settings.tokenField()))
                .collect(Collectors.toUnmodifiableSet());
    }

    /** Returns null for a missing or malformed type, which the framework will refuse in its own way. */
    public static @Nullable MediaType mediaType(@Nullable String contentType) {
        try {
            return contentType == null ? null : MediaType.parseMediaType(contentType);
        } catch (InvalidMediaTypeException e) {
            return null;
        }
    }

    public static boolean isJson(@Nullable MediaType type) {
        return type != null && (type.getSubtype().equals("json") || "json".equals(type.getSubtypeSuffix()));
    }

    public void body(@Nullable MediaType type, byte[] body) throws IOException {
        if (type == null || !isJson(type)) {
            // As a stream, so that the digest does not depend on the limit for bodies in memory.
            body(new ByteArrayInputStream(body));
            return;
        }
        Charset charset = type.getCharset();
        digest.json(
                charset == null || charset.equals(UTF_8) ? body : new String(body, charset).getBytes(UTF_8),
                ignoredFields);
    }

    /** Adds a body that is not JSON. */
    public void body(InputStream body) throws IOException {
        digest.stream(body);
    }

    /** Adds the query and the form. Values of one name keep their order. */
    public void parameters(Map<String, List<String>> parameters) {
        new TreeMap<>(parameters).forEach((name, values) -> {
            if (!ignores(name)) {
                // WebFlux reads a name without a value as null, and a servlet container as empty.
                values.forEach(value -> digest.text(name).text(Objects.requireNonNullElse(value, "")));
            }
        });
    }

    /** Adds one part of a multipart body. The adapter sorts them by name. */
    public void file(String name, @Nullable String fileName, InputStream bytes) throws IOException {
        digest.text(name).text(fileName).stream(bytes);
    }

    public boolean ignores(String name) {
        return ignoredNames.contains(name);
    }

    public Digest finish() {
        return digest.finish();
    }
}
