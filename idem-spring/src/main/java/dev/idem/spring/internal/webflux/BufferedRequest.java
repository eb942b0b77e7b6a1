package dev.idem.spring.internal.webflux;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.spring.internal.buffer.Buffers;
import dev.idem.spring.internal.buffer.ReactiveSpools;
import dev.idem.spring.internal.buffer.Spool;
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
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.core.io.buffer.DataBufferLimitException;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.core.io.buffer.DefaultDataBufferFactory;
import org.springframework.http.MediaType;
import org.springframework.http.codec.multipart.FilePart;
import org.springframework.http.codec.multipart.Part;
import org.springframework.http.server.reactive.ServerHttpRequestDecorator;
import org.springframework.util.LinkedMultiValueMap;
import org.springframework.util.MultiValueMap;
import org.springframework.web.server.UnsupportedMediaTypeStatusException;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** A request whose body has been read for its digest, and can be read again by the handler. */
final class BufferedRequest extends ServerHttpRequestDecorator {

    private static final int CHUNKS_AHEAD = 8;

    private final IncomingReactiveRequest incoming;
    private final HandlerRules rules;
    private final Buffers buffers;
    private final RequestContent content;
    private Flux<DataBuffer> body = Flux.error(() -> new IllegalStateException(
            "A guarded handler reads an upload through @RequestPart or @ModelAttribute, not @RequestBody"));
    private List<Part> parts = List.of();

    /** Set if the body was left unread, since Spring is going to refuse it. */
    private @Nullable RuntimeException refusal;

    private FormFields formBytes = FormFields.NONE;
    private RequestContent.@Nullable Digests digests;

    BufferedRequest(IncomingReactiveRequest incoming, HandlerRules rules, Buffers buffers) {
        super(incoming.exchange().getRequest());
        this.rules = rules;
        this.buffers = buffers;
        this.incoming = incoming;
        this.content = rules.content(incoming.method(), getDelegate().getPath().value());
    }

    /** Reads the body now, so that one past the limits is refused before it is bound to objects. */
    Mono<Void> read(BodyParameter parameter) {
        if (!parameter.readable()) {
            return leaveToSpring(new UnsupportedMediaTypeStatusException("No reader takes the body's media type"));
        }
        if (incoming.isMultipart() && incoming.isEmpty()) {
            body = Flux.empty();
            return Mono.fromRunnable(content::emptyUpload);
        }
        if (incoming.isMultipart()) {
            return incoming.exchange()
                    .getMultipartData()
                    .doOnNext(all -> parts = new TreeMap<>(all)
                            .values().stream().flatMap(List::stream).toList())
                    .flatMap(all -> Uploads.deleteIfCancelled(all, buffers));
        }
        if (incoming.isForm()) {
            // If a filter has had the form parsed, its bytes are gone. The server then gives none, or refuses a second
            // reader.

            Spool form = buffers.spool(rules.maxBodySize());
            return ReactiveSpools.fill(form, getDelegate().getBody())
                    .onErrorComplete(IllegalStateException.class)
                    .then(whenFilled(form, () -> keepForm(form)));
        }
        MediaType type = RequestContent.mediaType(incoming.contentType());
        Spool spool = rules.spoolFor(type, buffers);
        return Mono.defer(() -> {
                    if (incoming.declaredLength() > parameter.limit()) {
                        return Mono.<Void>error(overLimitOf(parameter));
                    }
                    spool.expect(incoming.declaredLength());
                    AtomicLong received = new AtomicLong();
                    return ReactiveSpools.fill(spool, getDelegate().getBody().<DataBuffer>handle((buffer, sink) -> {
                        if (received.addAndGet(buffer.readableByteCount()) > parameter.limit()) {
                            DataBufferUtils.release(buffer);
                            sink.error(overLimitOf(parameter));
                        } else {
                            sink.next(buffer);
                        }
                    }));
                })
                .then(whenFilled(spool, () -> keep(type, spool)))
                .onErrorResume(DataBufferLimitException.class, this::leaveToSpring);
    }

    @Override
    public Flux<DataBuffer> getBody() {
        return body;
    }

    /** It blocks while it reads the uploads. */
    RequestContent.Digests digests() {
        if (refusal != null) {
            throw refusal;
        }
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

    /** Spring meets the failure as it reads the body, so the client gets what it would get with no guard. */
    private Mono<Void> leaveToSpring(RuntimeException failure) {
        refusal = failure;
        body = Flux.error(failure);
        return Mono.empty();
    }

    private static DataBufferLimitException overLimitOf(BodyParameter parameter) {
        return new DataBufferLimitException("The body is over the codec's max-in-memory-size of " + parameter.limit());
    }

    private interface Digesting {
        void run() throws IOException;
    }

    /** The digest of a body that is not small reads a file or waits for memory, and so leaves the event loop. */
    private Mono<Void> whenFilled(Spool spool, Digesting digesting) {

        Callable<@Nullable Void> work = () -> {
            digesting.run();
            return null;
        };
        return Mono.defer(() -> spool.isSmall()
                ? Mono.fromCallable(work)
                : Monos.offload(rules.spec().engine(), work::call));
    }

    /** A form's fields are digested as parameters. Its bytes are digested as a body only if it has no fields. */
    private void keepForm(Spool sent) throws IOException {
        if (incoming.form().isEmpty()) {
            keep(null, sent);
            return;
        }
        formBytes = FormFields.ofForm(buffers.bytesOfForm(sent));
        content.noBody();
        body = sent.size() > 0
                ? ReactiveSpools.read(sent, DefaultDataBufferFactory.sharedInstance)
                : Flux.defer(() -> Flux.just(DefaultDataBufferFactory.sharedInstance.wrap(encodedForm())));
    }

    private void keep(@Nullable MediaType type, Spool sent) throws IOException {
        content.body(type, sent, buffers);
        body = ReactiveSpools.read(sent, DefaultDataBufferFactory.sharedInstance);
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
