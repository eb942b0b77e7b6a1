package dev.idem.spring.internal.aop;

import dev.idem.spi.ValueCodec;
import dev.idem.spi.content.Digester;
import dev.idem.spi.content.IgnoredFields;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.method.ReturnTypes;
import dev.idem.store.Digest;
import java.io.IOException;
import java.io.InputStream;
import java.security.Principal;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.core.io.InputStreamSource;

/** Digests a service method's arguments, by position so that parameters can be renamed. */
final class ArgumentContent {

    private static final Set<String> NOT_CONTENT = Set.of(
            "java.io.InputStream",
            "java.io.OutputStream",
            "java.io.Reader",
            "java.io.Writer",
            "java.util.Iterator",
            "java.util.stream.BaseStream",
            "jakarta.servlet.ServletRequest",
            "jakarta.servlet.ServletResponse");

    private final ValueCodec values;

    /** Null where the whole parameter is ignored. */
    private final @Nullable IgnoredFields[] ignored;

    ArgumentContent(ValueCodec values, GuardSpec spec) {
        this.values = values;
        GuardedMethod guarded = spec.guarded();
        List<String> paths = List.of(spec.annotation().ignore());
        if (!paths.isEmpty() && guarded.lacksParameterNames()) {
            throw guarded.refuse("ignore needs the names of its parameters.", "Compile with -parameters.");
        }
        Class<?>[] types = guarded.method().getParameterTypes();
        this.ignored = new IgnoredFields[types.length];
        for (int i = 0; i < types.length; i++) {
            String name = guarded.lacksParameterNames()
                    ? "p" + i
                    : guarded.parameterNames().get(i);
            if (paths.contains(name)) {
                continue;
            }
            if (ReturnTypes.isAnyOf(types[i], NOT_CONTENT)
                    || types[i].getPackageName().equals("java.util.function")
                    || types[i] == Runnable.class) {
                throw guarded.refuse(
                        "its parameter '" + name + "' cannot be compared between calls.",
                        "Add ignore = \"" + name + "\".");
            }
            String prefix = name + ".";
            ignored[i] = IgnoredFields.of(paths.stream()
                    .flatMap(path ->
                            path.startsWith(prefix) ? Stream.of(path.substring(prefix.length())) : Stream.of(path))
                    .toList());
        }
    }

    Digest of(@Nullable Object[] arguments) throws IOException {
        Digester content = new Digester();
        for (int i = 0; i < arguments.length; i++) {
            IgnoredFields fields = ignored[i];
            if (fields != null && arguments[i] instanceof InputStreamSource upload) {
                try (InputStream bytes = upload.getInputStream()) {
                    content.stream(bytes);
                }
            } else if (fields != null) {
                values.digestInto(
                        arguments[i] instanceof Principal who ? who.getName() : arguments[i], fields, content);
            }
        }
        return content.finish();
    }
}
