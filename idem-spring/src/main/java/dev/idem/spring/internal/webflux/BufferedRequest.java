package dev.idem.spring.internal.webflux;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.spi.Engine;
import dev.idem.spring.internal.http.BodySpooler;
import dev.idem.spring.internal.http.FormFields;
import dev.idem.spring.internal.http.HandlerRules;
import dev.idem.spring.internal.http.RequestContent;
import dev.idem.spring.internal.reactor.Monos;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URLEncoder;
import java.nio.ByteBuffer;
import java.nio.charset.Charset;
import java.util.List;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.core.io.buffer.DataBufferLimitException;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.core.io.buffer.DefaultDataBufferFactory;
import org.springframework.http.MediaType;
import org.springframework.http.codec.multipart.FilePart;
import org.springframework.http.codec.multipart.Part;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.http.server.reactive.ServerHttpRequestDecorator;
import org.springframework.util.LinkedMultiValueMap;
import org.springframework.util.MultiValueMap;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** A request whose body has been read for its digest, and can be read again by the handler. */
final class BufferedRequest extends ServerHttpRequestDecorator {
    private static final int CHUNK = 1 << 16;
    private static final int CHUNKS_AHEAD = 8;

    private final IncomingReactiveRequest incoming;
    private final RequestContent content;
    private Flux<DataBuffer> body = Flux.error(() -> new IllegalStateException(
            "A guarded handler reads an upload through @RequestPart or @ModelAttribute, not @RequestBody"));
    private List<Part> parts = List.of();
    private @Nullable InputStream kept;
    private FormFields formBytes = FormFields.NONE;
    private RequestContent.@Nullable Digests digests;

    BufferedRequest(IncomingReactiveRequest incoming, HandlerRules rules) {
        super(incoming.exchange().getRequest());
        this.incoming = incoming;
        this.content = rules.content(incoming.method(), getDelegate().getPath().value());
    }

    /** Reads the body now, so that one past the limits is refused before it is bound to objects. */
    Mono<Void> read(Engine engine, int limit) {
        if (incoming.isMultipart() && incoming.isEmpty()) {
            body = Flux.empty();
            return Mono.fromRunnable(content::emptyUpload);
        }
        if (incoming.isMultipart()) {
            return incoming.exchange()
                    .getMultipartData()
                    .doOnNext(all -> parts = new TreeMap<>(all)
                            .values().stream().flatMap(List::stream).toList())
                    .then();
        }
        if (incoming.isForm()) {
            // If a filter has had the form parsed, its bytes are gone. The server then gives none, or refuses a second
            // reader.
            return bytes(limit)
                    .onErrorReturn(IllegalStateException.class, new byte[0])
                    .doOnNext(this::keepForm)
                    .then();
        }
        ServerHttpRequest sent = getDelegate();
        MediaType type = RequestContent.mediaType(incoming.contentType());
        long declared = sent.getHeaders().getContentLength();
        if (declared <= limit && (declared >= 0 || RequestContent.isJson(type))) {
            return bytes(limit).doOnNext(bytes -> keep(type, bytes, bytes)).then();
        }
        if (RequestContent.isJson(type)) {
            return Mono.error(BodySpooler.tooLarge(limit));
        }
        return Monos.offload(engine, () -> {
            try (InputStream upload = DataBufferUtils.subscriberInputStream(sent.getBody(), CHUNKS_AHEAD)) {
                InputStream again = BodySpooler.keep(upload, type, declared, limit, content);
                kept = again;
                body = DataBufferUtils.readInputStream(() -> again, DefaultDataBufferFactory.sharedInstance, CHUNK)
                        .subscribeOn(Schedulers.boundedElastic());
                return null;
            }
        });
    }

    @Override
    public Flux<DataBuffer> getBody() {
        return body;
    }

    /** It blocks while it reads the uploads. */
    RequestContent.Digests digests() {
        if (digests == null) {
            MultiValueMap<String, String> parameters = new LinkedMultiValueMap<>();
            parameters.addAll(getQueryParams());
            parameters.addAll(incoming.form());
            content.parameters(parameters);
            parts.stream().filter(part -> !content.ignores(part.name())).forEach(this::digest);
            content.parameterBytes(FormFields.ofQuery(getURI().getRawQuery()), formBytes, charset());
            digests = content.finish();
        }
        return digests;
    }

    /** Deletes the file of a large body, if there is one. */
    void close(Executor threads) {
        InputStream file = kept;
        if (file != null) {
            threads.execute(() -> BodySpooler.discard(file));
        }
    }

    private void digest(Part part) {
        // The buffers are copied, since a small part gives the same buffer to every reader, the handler too.
        Flux<DataBuffer> copies = part.content().map(buffer -> {
            ByteBuffer copy = ByteBuffer.allocate(buffer.readableByteCount());
            buffer.toByteBuffer(copy);
            return DefaultDataBufferFactory.sharedInstance.wrap(copy);
        });
        try (InputStream bytes = DataBufferUtils.subscriberInputStream(copies, CHUNKS_AHEAD)) {
            content.file(part.name(), part instanceof FilePart file ? file.filename() : null, bytes);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private Mono<byte[]> bytes(int limit) {
        return DataBufferUtils.join(getDelegate().getBody(), limit)
                .onErrorMap(DataBufferLimitException.class, e -> BodySpooler.tooLarge(limit))
                .map(BufferedResponse::drain)
                .defaultIfEmpty(new byte[0]);
    }

    /** A form's fields are digested as parameters. Its bytes are digested as a body only if it has no fields. */
    private void keepForm(byte[] sent) {
        if (incoming.form().isEmpty()) {
            keep(null, sent, sent);
        } else {
            formBytes = FormFields.ofForm(sent);
            keep(null, new byte[0], sent.length > 0 ? sent : encodedForm());
        }
    }

    private void keep(@Nullable MediaType type, byte[] digested, byte[] bytes) {
        try {
            content.body(type, digested);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        body = bytes.length == 0
                ? Flux.empty()
                : Flux.defer(() -> Flux.just(DefaultDataBufferFactory.sharedInstance.wrap(bytes)));
    }

    private Charset charset() {
        MediaType type = RequestContent.mediaType(incoming.contentType());
        return type == null || type.getCharset() == null ? UTF_8 : type.getCharset();
    }

    private byte[] encodedForm() {
        Charset charset = charset();
        StringJoiner form = new StringJoiner("&");
        incoming.form()
                .forEach((name, values) -> values.forEach(value -> form.add(URLEncoder.encode(name, charset)
                        + (value == null ? "" : "=" + URLEncoder.encode(value, charset)))));
        return form.toString().getBytes(US_ASCII);
    }
}
