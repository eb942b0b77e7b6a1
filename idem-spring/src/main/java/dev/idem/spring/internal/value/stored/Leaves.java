package dev.idem.spring.internal.value.stored;

import static java.util.Objects.requireNonNull;

import com.esotericsoftware.kryo.kryo5.Kryo;
import com.esotericsoftware.kryo.kryo5.KryoException;
import com.esotericsoftware.kryo.kryo5.Serializer;
import com.esotericsoftware.kryo.kryo5.io.Input;
import com.esotericsoftware.kryo.kryo5.io.Output;
import com.esotericsoftware.kryo.kryo5.serializers.DefaultSerializers;
import dev.idem.spring.internal.type.Getters;
import dev.idem.spring.internal.type.Scalars;
import dev.idem.spring.internal.type.Types;
import java.io.File;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.net.Inet4Address;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.URI;
import java.net.URL;
import java.nio.ByteBuffer;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.sql.Time;
import java.sql.Timestamp;
import java.time.DayOfWeek;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.Month;
import java.time.MonthDay;
import java.time.OffsetDateTime;
import java.time.OffsetTime;
import java.time.Period;
import java.time.Year;
import java.time.YearMonth;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.util.BitSet;
import java.util.Currency;
import java.util.Date;
import java.util.EnumSet;
import java.util.GregorianCalendar;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.Set;
import java.util.TimeZone;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.xml.datatype.DatatypeFactory;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;
import org.springframework.util.function.ThrowingFunction;

/** The classes that any result may hold, and that are stored neither by their fields nor as a collection. */
@SuppressWarnings("rawtypes")
final class Leaves {

    /** A stored result has no references to these, so this list is part of the stored format. */
    private static final Set<Class<?>> IMMUTABLE = Set.of(
            BigDecimal.class,
            BigInteger.class,
            UUID.class,
            Instant.class,
            LocalDate.class,
            LocalTime.class,
            LocalDateTime.class,
            OffsetTime.class,
            OffsetDateTime.class,
            ZonedDateTime.class,
            Duration.class);

    private static final Set<Class<?>> OTHERS = Set.of(
            String.class,
            Boolean.class,
            Character.class,
            Byte.class,
            Short.class,
            Integer.class,
            Long.class,
            Float.class,
            Double.class,
            Period.class,
            Year.class,
            YearMonth.class,
            MonthDay.class,
            ZoneOffset.class,
            ZoneId.of("UTC").getClass(),
            DayOfWeek.class,
            Month.class,
            Date.class,
            java.sql.Date.class,
            Time.class,
            GregorianCalendar.class,
            TimeZone.getTimeZone("UTC").getClass(),
            Currency.class,
            URL.class,
            BitSet.class,
            StringBuilder.class,
            EnumSet.noneOf(DayOfWeek.class).getClass(),
            EnumSet.noneOf(Character.UnicodeScript.class).getClass(),
            Optional.class,
            OptionalInt.class,
            OptionalLong.class,
            OptionalDouble.class,
            byte[].class,
            char[].class,
            short[].class,
            int[].class,
            long[].class,
            float[].class,
            double[].class,
            boolean[].class,
            String[].class,
            Object[].class);

    private static final DatatypeFactory XML = DatatypeFactory.newDefaultInstance();

    /** For these Kryo has no default, or one that loses something, such as the nanoseconds or the offset. */
    private static final Map<Class<?>, Supplier<Serializer>> EXACT = Map.ofEntries(
            Map.entry(UUID.class, DefaultSerializers.UUIDSerializer::new),
            Map.entry(URI.class, DefaultSerializers.URISerializer::new),
            Map.entry(Timestamp.class, DefaultSerializers.TimestampSerializer::new),
            Map.entry(AtomicBoolean.class, DefaultSerializers.AtomicBooleanSerializer::new),
            Map.entry(AtomicInteger.class, DefaultSerializers.AtomicIntegerSerializer::new),
            Map.entry(AtomicLong.class, DefaultSerializers.AtomicLongSerializer::new),
            Map.entry(ZonedDateTime.class, () -> as(String.class, Object::toString, ZonedDateTime::parse)),
            Map.entry(
                    Locale.class,
                    () -> as(String.class, value -> ((Locale) value).toLanguageTag(), Locale::forLanguageTag)),
            Map.entry(StandardCharsets.UTF_8.getClass(), () -> as(String.class, Object::toString, Charset::forName)),
            Map.entry(
                    StandardCharsets.ISO_8859_1.getClass(), () -> as(String.class, Object::toString, Charset::forName)),
            Map.entry(Inet4Address.class, Leaves::address),
            Map.entry(Inet6Address.class, Leaves::address),
            Map.entry(
                    XML.newXMLGregorianCalendar().getClass(),
                    () -> as(String.class, Object::toString, XML::newXMLGregorianCalendar)),
            Map.entry(File.class, () -> as(String.class, Object::toString, File::new)),
            Map.entry(Path.of("").getClass(), () -> as(String.class, Object::toString, Path::of)),
            Map.entry(
                    ByteBuffer.allocate(0).getClass(),
                    () -> as(byte[].class, requireNonNull(Scalars.bytes(ByteBuffer.class)), ByteBuffer::wrap)));

    private Leaves() {}

    static Set<Class<?>> types() {
        return Stream.of(IMMUTABLE, OTHERS, EXACT.keySet(), Holder.ENTRIES.keySet())
                .flatMap(Set::stream)
                .collect(Collectors.toSet());
    }

    static boolean isImmutable(Class<?> type) {
        return IMMUTABLE.contains(type);
    }

    static boolean handles(Class<?> type) {
        return IMMUTABLE.contains(type)
                || OTHERS.contains(type)
                || EXACT.containsKey(type)
                || isProtobuf(type)
                || Holder.inResults(type) != null;
    }

    static Serializer serializerOf(Class<?> type, Function<Class<?>, Serializer> kryosOwn) {
        if (isProtobuf(type)) {
            var parse = ClassUtils.getMethod(type, "parseFrom", byte[].class);
            return as(
                    byte[].class,
                    message -> Getters.require(message, "toByteArray", byte[].class),
                    bytes -> requireNonNull(ReflectionUtils.invokeMethod(parse, null, (Object) bytes)));
        }
        Holder holder = Holder.inResults(type);
        if (holder != null) {
            return as(Object[].class, holder.parts(), holder.make());
        }
        Supplier<Serializer> exact = EXACT.get(type);
        return exact != null ? exact.get() : kryosOwn.apply(type);
    }

    private static boolean isProtobuf(Class<?> type) {
        return Types.is(type, "com.google.protobuf.MessageLite")
                && ClassUtils.hasMethod(type, "parseFrom", byte[].class);
    }

    private static Serializer<Object> address() {
        return as(
                byte[].class,
                address -> ((InetAddress) address).getAddress(),
                ThrowingFunction.of(InetAddress::getByAddress));
    }

    /** Stores a value as a simpler one, after checking that it comes back equal. */
    private static <T> Serializer<Object> as(Class<T> simpler, Function<Object, T> to, Function<T, Object> from) {
        return new Serializer<>() {
            @Override
            public void write(Kryo kryo, Output out, Object value) {
                T stored = to.apply(value);
                if (!from.apply(stored).equals(value)) {
                    throw new KryoException("a " + value.getClass().getName() + " would come back as another value");
                }
                kryo.writeObject(out, stored);
            }

            @Override
            public Object read(Kryo kryo, Input in, Class<?> unused) {
                return from.apply(kryo.readObject(in, simpler));
            }
        };
    }
}
