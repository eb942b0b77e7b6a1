package dev.idem.spring.internal.aop;

import static dev.idem.SetupException.Kind.CONTENT_NOT_COMPARABLE;

import dev.idem.IdemException;
import dev.idem.spi.ValueCodec;
import dev.idem.spi.content.Digester;
import dev.idem.spi.content.IgnoredFields;
import dev.idem.spi.content.UnloadedParts;
import dev.idem.spring.internal.method.Content;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.type.Types;
import dev.idem.spring.internal.value.Uncomparable;
import dev.idem.store.Digest;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.reflect.Type;
import java.security.Principal;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.core.ResolvableType;
import org.springframework.core.io.ByteArrayResource;
import org.springframework.core.io.InputStreamSource;
import org.springframework.core.io.Resource;

/** Digests a service method's arguments, by position so that parameters can be renamed. */
public final class ArgumentContent {

    private static final int MAX_BUFFERED = 64 << 20;

    private final ValueCodec values;
    private final Class<?>[] classes;
    private final Type[] types;

    /** Null where the whole parameter is ignored. */
    private final @Nullable IgnoredFields[] ignored;

    public ArgumentContent(ValueCodec values, GuardSpec spec) {
        this.values = values;
        GuardedMethod guarded = spec.guarded();
        List<String> paths = List.of(spec.annotation().ignore());
        if (!paths.isEmpty() && guarded.lacksParameterNames()) {
            throw guarded.refuse(
                    CONTENT_NOT_COMPARABLE,
                    "the ignore attribute needs parameter names, which the class file lacks.",
                    "Compile with -parameters.");
        }
        this.classes = guarded.method().getParameterTypes();
        this.types = Arrays.copyOf(guarded.method().getGenericParameterTypes(), guarded.parameterCount());
        this.ignored = new IgnoredFields[types.length];
        for (int i = 0; i < types.length; i++) {
            String name = guarded.lacksParameterNames()
                    ? "p" + i
                    : guarded.parameterNames().get(i);
            if (paths.contains(name) || Types.is(classes[i], "io.grpc.stub.StreamObserver")) {
                continue;
            }
            String prefix = name + ".";
            IgnoredFields fields = IgnoredFields.of(paths.stream()
                    .map(path -> path.startsWith(prefix) ? path.substring(prefix.length()) : path)
                    .toList());
            ignored[i] = fields;
            String path =
                    spec.annotation().content().isBlank() ? uncomparable(guarded.parameterType(i), name, fields) : null;
            if (path != null) {
                throw guarded.refuse(
                        CONTENT_NOT_COMPARABLE,
                        "its parameter '" + path + "' cannot be compared between calls.",
                        "Add ignore = \"" + path + "\", or use the content attribute to say what is compared.");
            }
        }
    }

    /** A resource that can be read only once is replaced in the array with one that holds its bytes. */
    Content of(@Nullable Object[] arguments) throws IOException {
        Digester content = new Digester();
        UnloadedParts unloaded = UnloadedParts.NONE;
        for (int i = 0; i < types.length; i++) {
            IgnoredFields fields = ignored[i];
            if (fields == null) {
                continue;
            }
            if (arguments[i] instanceof Resource once && once.isOpen() && classes[i].isAssignableFrom(Buffered.class)) {
                arguments[i] = new Buffered(once);
            }
            if (values.digestsState()) {
                unloaded = unloaded.and(values.digestInto(nameIfPrincipal(arguments[i]), types[i], fields, content));
            } else {
                describe(arguments[i], fields, content);
            }
        }
        return new Content(content.finish(), unloaded);
    }

    public Digest inFormat1(@Nullable Object[] arguments) {
        Digester content = new Digester();
        try {
            for (int i = 0; i < types.length; i++) {
                IgnoredFields fields = ignored[i];
                if (fields != null) {
                    describe(arguments[i], fields, content);
                }
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return content.finish();
    }

    private void describe(@Nullable Object argument, IgnoredFields fields, Digester content) throws IOException {
        if (argument instanceof Resource once && once.isOpen()) {
            throw new IOException(once + " can be read only once. Name its parameter in 'ignore'.");
        }
        if (argument instanceof InputStreamSource upload) {
            try (InputStream bytes = upload.getInputStream()) {
                content.stream(bytes);
            }
        } else {
            values.digestAsFormat1(nameIfPrincipal(argument), fields, content);
        }
    }

    private static @Nullable Object nameIfPrincipal(@Nullable Object argument) {
        return argument instanceof Principal who ? who.getName() : argument;
    }

    /** An application's own codec may well leave out a field that cannot be compared. */
    private @Nullable String uncomparable(ResolvableType type, String name, IgnoredFields fields) {
        if (Uncomparable.isParameter(type.toClass())) {
            return name;
        }
        return values.digestsState() && !Principal.class.isAssignableFrom(type.toClass())
                ? Uncomparable.pathIn(type, name, fields)
                : null;
    }

    /** The bytes of a resource that could be read only once. */
    private static final class Buffered extends ByteArrayResource {

        private final Resource original;

        Buffered(Resource original) throws IOException {
            super(read(original), original.getDescription());
            this.original = original;
        }

        private static byte[] read(Resource original) throws IOException {
            try (InputStream stream = original.getInputStream()) {
                byte[] bytes = stream.readNBytes(MAX_BUFFERED + 1);
                if (bytes.length > MAX_BUFFERED) {
                    throw new IdemException.TooLarge("A resource that can be read only once is over 64 MiB");
                }
                return bytes;
            }
        }

        @Override
        public @Nullable String getFilename() {
            return original.getFilename();
        }
    }
}
