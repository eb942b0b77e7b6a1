package dev.idem.spring.internal.type;

import java.util.Set;

/** The types that hand out data and do not hold it, such as streams and futures. */
public final class Sources {

    private static final Set<String> SOURCES = Set.of(
            "java.io.InputStream",
            "java.io.OutputStream",
            "java.io.Reader",
            "java.io.Writer",
            "java.nio.channels.Channel",
            "java.util.Iterator",
            "java.util.stream.BaseStream",
            "java.util.concurrent.Future",
            "java.util.concurrent.CompletionStage",
            "java.util.concurrent.Flow$Publisher",
            "org.reactivestreams.Publisher",
            "kotlin.sequences.Sequence",
            "kotlinx.coroutines.Job",
            "kotlinx.coroutines.channels.ReceiveChannel",
            "kotlinx.coroutines.flow.Flow",
            "jakarta.servlet.ServletRequest",
            "jakarta.servlet.ServletResponse",
            "org.springframework.core.io.InputStreamResource",
            "org.springframework.http.codec.multipart.FilePart",
            "org.springframework.web.server.ServerWebExchange");

    private Sources() {}

    public static boolean includes(Class<?> type) {
        return Types.isAnyOf(type, SOURCES);
    }
}
