package dev.idem.spring.internal.method;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.springframework.core.GenericTypeResolver;

/**
 * Stores the arguments of a call that can be resumed, followed by the names of their parameters. A later release may reorder the
 * parameters or rename them, so an argument goes to the parameter of its name, or else to the one in its position.
 */
public final class StoredArguments {

    private StoredArguments() {}

    public static List<byte[]> encode(GuardSpec spec, @Nullable Object[] arguments) {
        List<byte[]> stored = new ArrayList<>(arguments.length + 1);
        for (int i = 0; i < arguments.length; i++) {
            String what = "Argument " + (i + 1) + " of " + spec.name() + ", which resumeWithin needs,";
            stored.add(spec.engine().values().encodeLasting(what, arguments[i], typeOf(spec.guarded(), i)));
        }
        stored.add(String.join(",", spec.guarded().parameterNames()).getBytes(UTF_8));
        return stored;
    }

    public static @Nullable Object[] decode(GuardSpec spec, List<byte[]> stored) throws IOException {
        GuardedMethod method = spec.guarded();
        @Nullable Object[] arguments = new Object[method.method().getParameterCount()];
        if (stored.size() - 1 != arguments.length) {
            throw new IOException("The call has " + (stored.size() - 1) + " arguments, and " + method.signature()
                    + " now takes " + arguments.length);
        }
        List<String> before = List.of(new String(stored.get(arguments.length), UTF_8).split(",", -1));
        List<String> now = method.parameterNames();
        int[] sources = IntStream.range(0, arguments.length)
                .map(i -> i < now.size() && before.contains(now.get(i)) ? before.indexOf(now.get(i)) : i)
                .toArray();
        if (IntStream.of(sources).distinct().count() < arguments.length) {
            throw new IOException("The call was made with the parameters " + before + ", and " + method.signature()
                    + " now takes " + now + ", so Idem cannot tell which argument is whose");
        }
        for (int i = 0; i < arguments.length; i++) {
            arguments[i] = spec.engine().values().decodeLasting(stored.get(sources[i]), typeOf(method, i));
        }
        return arguments;
    }

    public static Type typeOf(GuardedMethod method, int parameter) {
        return GenericTypeResolver.resolveType(method.method().getGenericParameterTypes()[parameter], method.type());
    }
}
