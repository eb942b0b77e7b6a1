package dev.idem.spring.internal.type;

import java.io.File;
import java.math.BigDecimal;
import java.net.InetAddress;
import java.net.URI;
import java.net.URL;
import java.nio.ByteBuffer;
import java.nio.charset.Charset;
import java.nio.file.Path;
import java.time.Instant;
import java.time.ZoneId;
import java.time.temporal.TemporalAccessor;
import java.time.temporal.TemporalAmount;
import java.util.BitSet;
import java.util.Calendar;
import java.util.Currency;
import java.util.Date;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.TimeZone;
import java.util.UUID;
import java.util.function.Function;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The values that have no parts. Each has a text or bytes that say all of it, and are the same on every JVM. */
public final class Scalars {

    /** The JDK's classes of these types have such a {@code toString()}. */
    private static final List<Class<?>> EXACT_IN_JDK = List.of(
            Number.class,
            Boolean.class,
            Character.class,
            UUID.class,
            TemporalAccessor.class,
            TemporalAmount.class,
            ZoneId.class,
            Currency.class,
            Locale.class,
            Charset.class,
            URI.class,
            URL.class,
            File.class,
            Path.class,
            Pattern.class,
            BitSet.class);

    private static final Set<String> EXACT_ELSEWHERE = Set.of(
            "java.lang.CharSequence",
            "javax.xml.datatype.XMLGregorianCalendar",
            "javax.xml.datatype.Duration",
            "javax.xml.namespace.QName",
            "org.apache.avro.generic.GenericEnumSymbol",
            "org.bson.types.ObjectId",
            "org.bson.types.Decimal128",
            "org.joda.time.ReadableInstant",
            "org.joda.time.ReadablePartial",
            "org.joda.time.ReadableDuration",
            "org.joda.time.ReadablePeriod",
            "org.joda.time.DateTimeZone",
            "org.springframework.util.MimeType",
            "kotlin.uuid.Uuid");

    private static final ClassValue<Optional<Function<Object, String>>> TEXTS =
            Types.cache(type -> Optional.ofNullable(findText(type)));

    private static final ClassValue<Optional<Function<Object, byte[]>>> BYTES =
            Types.cache(type -> Optional.ofNullable(findBytes(type)));

    private Scalars() {}

    /** Returns how values of the class become text, or null if they do not. */
    public static @Nullable Function<Object, String> text(Class<?> type) {
        return TEXTS.get(type).orElse(null);
    }

    /** Returns how to read the bytes that values of the class wrap, without using them up, or null if they wrap none. */
    public static @Nullable Function<Object, byte[]> bytes(Class<?> type) {
        return BYTES.get(type).orElse(null);
    }

    private static @Nullable Function<Object, String> findText(Class<?> type) {
        if (Enum.class.isAssignableFrom(type)) {
            return value -> ((Enum<?>) value).name();
        }
        if (BigDecimal.class.isAssignableFrom(type)) {
            return value -> ((BigDecimal) value).stripTrailingZeros().toString();
        }
        if (Date.class.isAssignableFrom(type)) {
            return Types.is(type, "java.sql.Timestamp") ? Scalars::timestamp : Scalars::date;
        }
        if (Calendar.class.isAssignableFrom(type)) {
            return value -> ((Calendar) value).toInstant() + " "
                    + ((Calendar) value).getTimeZone().getID();
        }
        if (TimeZone.class.isAssignableFrom(type)) {
            return value -> ((TimeZone) value).getID();
        }
        if (InetAddress.class.isAssignableFrom(type)) {
            return value -> ((InetAddress) value).getHostAddress();
        }
        if (type == Class.class) {
            return value -> ((Class<?>) value).getName();
        }
        boolean exact = Types.isJdk(type) && EXACT_IN_JDK.stream().anyMatch(known -> known.isAssignableFrom(type));
        return exact || Types.isAnyOf(type, EXACT_ELSEWHERE) ? Object::toString : null;
    }

    @SuppressWarnings("JavaUtilDate")
    private static String timestamp(Object value) {
        return ((Date) value).toInstant().toString();
    }

    /** The dates and times of {@code java.sql} refuse {@code toInstant()}. */
    @SuppressWarnings("JavaUtilDate")
    private static String date(Object value) {
        return Instant.ofEpochMilli(((Date) value).getTime()).toString();
    }

    private static @Nullable Function<Object, byte[]> findBytes(Class<?> type) {
        if (type == byte[].class) {
            return byte[].class::cast;
        }
        if (ByteBuffer.class.isAssignableFrom(type)) {
            return value -> remaining((ByteBuffer) value);
        }
        if (Types.isAnyOf(type, Set.of("com.google.protobuf.ByteString", "okio.ByteString"))) {
            return value -> Getters.require(value, "toByteArray", byte[].class);
        }
        if (Types.is(type, "org.apache.kafka.common.utils.Bytes")) {
            return value -> Getters.require(value, "get", byte[].class);
        }
        if (Types.is(type, "org.apache.avro.generic.GenericFixed")) {
            return value -> Getters.require(value, "bytes", byte[].class);
        }
        if (Types.is(type, "org.bson.types.Binary")) {
            return value -> Getters.require(value, "getData", byte[].class);
        }
        if (Types.is(type, "io.netty.buffer.ByteBuf")) {
            return value -> remaining(Getters.require(value, "nioBuffer", ByteBuffer.class));
        }
        return null;
    }

    private static byte[] remaining(ByteBuffer buffer) {
        byte[] bytes = new byte[buffer.remaining()];
        buffer.duplicate().get(bytes);
        return bytes;
    }
}
