package dev.idem.spring.internal.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.spi.content.Digester;
import dev.idem.spi.content.IgnoredFields;
import dev.idem.spi.content.LargeJson;
import dev.idem.spring.internal.buffer.Buffers;
import dev.idem.spring.internal.buffer.Spool;
import dev.idem.store.Digest;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStreamWriter;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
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

/**
 * Digests a request as its client sent it. The parts go in this order: the body, the parameters, the files. What those parts
 * cannot tell apart, such as bytes that are not valid in their charset, is digested on top of their digest.
 */
public final class RequestContent {

    private static final String CSRF = "_csrf";

    private final Set<String> ignoredNames;
    private final IgnoredFields ignoredFields;
    private final String method;
    private final String path;
    private final Digester digest;

    /** Null while the parts tell all. */
    private @Nullable Digester onTop;

    /** Null unless the body is empty and has a type for which storage format 1 digested it in another way. */
    private @Nullable Digester format1;

    /** The digest of a request, and the one that storage format 1 made of it. For most requests they are equal. */
    public record Digests(Digest current, Digest format1) {}

    RequestContent(Set<String> ignoredNames, IgnoredFields ignoredFields, String method, String path) {
        this.ignoredNames = ignoredNames;
        this.ignoredFields = ignoredFields;
        this.method = method;
        this.path = path;
        this.digest = start();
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
        if (body.length == 0) {
            format1 = start().bytes(body);
            noBody();
            return;
        }
        Charset charset = type.getCharset();
        if (charset == null || charset.equals(UTF_8)) {
            digest.json(body, ignoredFields);
            return;
        }
        digest.json(new String(body, charset).getBytes(UTF_8), ignoredFields);
        if (!isText(body, charset)) {
            onTop().text("body").bytes(body);
        }
    }

    /** Adds what {@link #body(MediaType, byte[])} would. It blocks unless the body is small. */
    public void body(@Nullable MediaType type, Spool body, Buffers buffers) throws IOException {
        if (body.isSmall()) {
            body(type, body.toArray());
            return;
        }
        if (type == null || !isJson(type)) {
            body(body.open());
            return;
        }
        Charset charset = type.getCharset();
        if (charset == null || charset.equals(UTF_8)) {
            largeJson(body, buffers);
            return;
        }
        Spool utf8 = buffers.spool();
        try (Writer writer = new OutputStreamWriter(utf8.asOutputStream(), UTF_8)) {
            new InputStreamReader(body.open(), charset).transferTo(writer);
        }
        largeJson(utf8, buffers);
        utf8.close();
        try {
            new InputStreamReader(body.open(), charset.newDecoder()).transferTo(Writer.nullWriter());
        } catch (CharacterCodingException e) {
            onTop().text("body").bytes(body.open(), (int) body.size());
        }
    }

    /** Adds an empty body whose type is multipart. */
    public void emptyUpload() {
        format1 = start();
        noBody();
    }

    /** Adds an empty body. A form has one, since its fields are digested as parameters. */
    public void noBody() {
        try {
            body(InputStream.nullInputStream());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Adds a body that is not JSON. */
    public void body(InputStream body) throws IOException {
        digest.stream(body);
    }

    /** Adds the query and the form. Values of one name keep their order. */
    public void parameters(Map<String, List<String>> parameters) {
        add(parameters, digest);
        if (format1 != null) {
            add(parameters, format1);
        }
    }

    /** Adds the bytes of the query and the form, if decoding them to parameters has lost any. */
    public void parameterBytes(FormFields query, FormFields form, Charset charsetOfForm) {
        if (!query.isText(UTF_8) || !form.isText(charsetOfForm)) {
            add(query.bytes(), onTop().text("query"));
            add(form.bytes(), onTop().text(null));
        }
    }

    /** Adds the path of a servlet include, during which the request keeps the path of the page around it. */
    public void include(String includedPath) {
        onTop().text("include").text(includedPath);
    }

    /** Adds one part of a multipart body. The adapter sorts them by name. */
    public void file(String name, @Nullable String fileName, InputStream bytes) throws IOException {
        digest.text(name).text(fileName).stream(bytes);
    }

    public boolean ignores(String name) {
        return ignoredNames.contains(name);
    }

    public Digests finish() {
        Digest ofParts = digest.finish();
        return new Digests(
                onTop == null ? ofParts : onTop.bytes(ofParts.bytes()).finish(),
                format1 == null ? ofParts : format1.finish());
    }

    static boolean isText(byte[] bytes, Charset charset) {
        try {
            charset.newDecoder().decode(ByteBuffer.wrap(bytes));
            return true;
        } catch (CharacterCodingException e) {
            return false;
        }
    }

    private void largeJson(Spool utf8, Buffers buffers) throws IOException {
        LargeJson json = new LargeJson(utf8::open);
        buffers.digest(json.memory(), () -> digest.json(json, ignoredFields));
    }

    private void add(Map<String, List<String>> parameters, Digester to) {
        new TreeMap<>(parameters).forEach((name, values) -> {
            if (!ignores(name)) {
                // WebFlux reads a name without a value as null, and a servlet container as empty.
                values.forEach(value -> to.text(name).text(Objects.requireNonNullElse(value, "")));
            }
        });
    }

    private Digester start() {
        return new Digester().text(method).text(path);
    }

    private Digester onTop() {
        onTop = onTop != null ? onTop : new Digester().markAsFormat2();
        return onTop;
    }
}
