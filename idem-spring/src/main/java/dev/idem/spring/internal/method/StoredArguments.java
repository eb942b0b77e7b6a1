package dev.idem.spring.internal.method;

import java.io.IOException;
import java.lang.reflect.Type;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.springframework.core.GenericTypeResolver;

/** Stores the arguments of a call that can be resumed, by position so that parameters can be renamed. */
public final class StoredArguments {

    private StoredArguments() {}

    public static List<byte[]> encode(GuardSpec spec, @Nullable Object[] arguments) {
        return IntStream.range(0, arguments.length)
                .mapToObj(i -> spec.engine()
                        .values()
                        .encodeLasting(
                                "Argument " + (i + 1) + " of " + spec.name() + ", which resumeWithin needs,",
                                arguments[i],
                                typeOf(spec.guarded(), i)))
                .toList();
    }

    public static @Nullable Object[] decode(GuardSpec spec, List<byte[]> stored) throws IOException {
        @Nullable Object[] arguments = new Object[spec.guarded().method().getParameterCount()];
        if (stored.size() != arguments.length) {
            throw new IOException("The call has " + stored.size() + " arguments, and "
                    + spec.guarded().signature() + " now takes " + arguments.length);
        }
        for (int i = 0; i < arguments.length; i++) {
            arguments[i] = spec.engine().values().decodeLasting(stored.get(i), typeOf(spec.guarded(), i));
        }
        return arguments;
    }

    public static Type typeOf(GuardedMethod method, int parameter) {
        return GenericTypeResolver.resolveType(method.method().getGenericParameterTypes()[parameter], method.type());
    }
}
