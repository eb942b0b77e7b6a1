package dev.idem.spi.content;

import dev.idem.IdemException;
import dev.idem.store.Digest;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.security.DigestInputStream;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import org.jspecify.annotations.Nullable;

/** Digests a sequence of parts so that no other sequence gives the same bytes. Stored records depend on every byte. */
public final class Digester {

    private static final int HEADER = 5;
    private static final int BUFFERED = 256;

    /** Most sequences fit the buffer and are digested in one call, so they can share a digest and need not make one. */
    private static final ThreadLocal<MessageDigest> SHARED = ThreadLocal.withInitial(Digester::sha256);

    /** Stands in the last 32 bits of each digest of content that storage format 1 could not have made. */
    private static final int FORMAT_2_MARK = 0x1D_E3_F0_02;

    private @Nullable MessageDigest digest;
    private boolean marked;

    /** Gathers short parts, since each update of a digest costs more than their bytes do. */
    private final ByteBuffer buffer = ByteBuffer.allocate(BUFFERED);

    static MessageDigest sha256() {
        try {
            return MessageDigest.getInstance("SHA-256");
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException(e);
        }
    }

    /** Returns the key that the attempt with this record id sends downstream, as {@code Attempt.derivedKey} describes. */
    public static String derivedKey(Digest id, String step) {
        return new Digester()
                .text("derived")
                .bytes(id.bytes())
                .text(step)
                .finish()
                .asUuid();
    }

    /** Adds text as its UTF-16 units, since an encoder would merge all unpaired surrogates. */
    public Digester text(@Nullable String text) {
        if (text == null) {
            room(1).put((byte) '0');
            return this;
        }
        room(HEADER).put((byte) 'T').putInt(text.length() * 2);
        byte[] bytes = buffer.array();
        for (int i = 0; i < text.length(); ) {
            int at = room(2).position();
            for (int end = i + Math.min(text.length() - i, buffer.remaining() / 2); i < end; i++) {
                char unit = text.charAt(i);
                bytes[at++] = (byte) (unit >> 8);
                bytes[at++] = (byte) unit;
            }
            buffer.position(at);
        }
        return this;
    }

    public Digester bytes(byte[] bytes) {
        return part('B', bytes, bytes.length);
    }

    /** Adds what {@link #bytes(byte[])} would, from a stream of that length. */
    public Digester bytes(InputStream bytes, int length) throws IOException {
        room(HEADER).put((byte) 'B').putInt(length);
        room(BUFFERED);
        new DigestInputStream(bytes, own()).transferTo(OutputStream.nullOutputStream());
        return this;
    }

    /** Adds all of a stream, in constant memory. */
    public Digester stream(InputStream stream) throws IOException {
        MessageDigest whole = sha256();
        new DigestInputStream(stream, whole).transferTo(OutputStream.nullOutputStream());
        return part('S', whole.digest(), whole.getDigestLength());
    }

    /**
     * Adds UTF-8 JSON by its meaning, or by its bytes if it is not JSON.
     *
     * @throws dev.idem.IdemException.TooLarge if it is nested too deeply
     */
    public Digester json(byte[] json, IgnoredFields ignored) {
        CanonicalJson canonical = CanonicalJson.of(json, ignored);
        return canonical == null ? bytes(json) : part('J', canonical.bytes(), canonical.length());
    }

    /** Adds what {@link #json(byte[], IgnoredFields)} would, within the memory that the text has named. */
    public Digester json(LargeJson json, IgnoredFields ignored) throws IOException {
        CanonicalJson canonical = json.canonical(ignored);
        if (canonical != null) {
            return part('J', canonical.bytes(), canonical.length());
        }
        try (InputStream text = json.source.open()) {
            return bytes(text, json.length);
        }
    }

    /** Returns whether UTF-8 text is one JSON value, and no deeper than content may be. */
    public static boolean isJson(byte[] text) {
        try {
            return CanonicalJson.of(text, IgnoredFields.NONE) != null;
        } catch (IdemException.TooLarge tooDeep) {
            return false;
        }
    }

    /** Adds the state of an object, as a {@link dev.idem.spi.StateCodec} has written it. */
    public Digester state(byte[] state, int length) {
        return part('O', state, length).markAsFormat2();
    }

    /** Makes the digest show that it is of format 2, so that it is never compared with content that is digested as format 1. */
    public Digester markAsFormat2() {
        marked = true;
        return this;
    }

    public static boolean isMarkedAsFormat2(Digest content) {
        return (int) content.low() == FORMAT_2_MARK;
    }

    public Digest finish() {
        MessageDigest last = digest == null ? SHARED.get() : digest;
        last.update(buffer.array(), 0, buffer.position());
        ByteBuffer whole = ByteBuffer.wrap(last.digest());
        return Digest.read(marked ? whole.putInt(Digest.BYTES - Integer.BYTES, FORMAT_2_MARK) : whole);
    }

    private Digester part(char tag, byte[] bytes, int length) {
        room(HEADER).put((byte) tag).putInt(length);
        if (length <= BUFFERED) {
            room(length).put(bytes, 0, length);
        } else {
            room(BUFFERED);
            own().update(bytes, 0, length);
        }
        return this;
    }

    private ByteBuffer room(int bytes) {
        if (buffer.remaining() < bytes) {
            own().update(buffer.array(), 0, buffer.position());
            buffer.clear();
        }
        return buffer;
    }

    private MessageDigest own() {
        digest = digest == null ? sha256() : digest;
        return digest;
    }
}
