package dev.idem.spring.internal.value.stored;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.esotericsoftware.kryo.kryo5.Kryo;
import com.esotericsoftware.kryo.kryo5.Serializer;
import com.esotericsoftware.kryo.kryo5.io.Input;
import com.esotericsoftware.kryo.kryo5.io.Output;

/** Writes text with the JDK's encoder, which is several times as fast as Kryo's. */
public final class TextSerializer extends Serializer<String> {

    /** Stands in place of the length before text that UTF-8 cannot hold, and that Kryo's own encoding keeps whole. */
    private static final int NOT_UTF_8 = -1;

    /** Up to this length, copying the characters costs less than the array that the encoder makes. */
    private static final int SHORT = 32;

    public static void write(Output out, String text) {
        if (text.length() <= SHORT && writeIfAscii(out, text)) {
            return;
        }
        byte[] bytes = text.getBytes(UTF_8);
        // The encoder makes a question mark of a surrogate that lacks its partner.
        boolean exact = !hasQuestionMark(bytes) || new String(bytes, UTF_8).equals(text);
        out.writeVarInt(exact ? bytes.length : NOT_UTF_8, false);
        if (exact) {
            out.writeBytes(bytes);
        } else {
            out.writeString(text);
        }
    }

    @Override
    public void write(Kryo kryo, Output out, String text) {
        write(out, text);
    }

    @Override
    public String read(Kryo kryo, Input in, Class<? extends String> type) {
        return read(in);
    }

    static String read(Input in) {
        int length = in.readVarInt(false);
        if (length == NOT_UTF_8) {
            return in.readString();
        }
        int start = in.position();
        in.skip(length);
        return new String(in.getBuffer(), start, length, UTF_8);
    }

    private static boolean writeIfAscii(Output out, String text) {
        byte[] buffer = out.getBuffer();
        int start = out.position() + 1;
        if (buffer.length - start < text.length()) {
            return false;
        }
        int allBits = 0;
        for (int i = 0; i < text.length(); i++) {
            allBits |= text.charAt(i);
            buffer[start + i] = (byte) text.charAt(i);
        }
        if (allBits > Byte.MAX_VALUE) {
            return false;
        }
        // The length of short text takes the one byte that was left for it.
        out.writeVarInt(text.length(), false);
        out.setPosition(start + text.length());
        return true;
    }

    private static boolean hasQuestionMark(byte[] bytes) {
        for (byte each : bytes) {
            if (each == '?') {
                return true;
            }
        }
        return false;
    }
}
