package dev.idem.spring.internal.value.stored;

import com.esotericsoftware.kryo.kryo5.io.Input;
import com.esotericsoftware.kryo.kryo5.io.Output;
import org.jspecify.annotations.Nullable;

/**
 * Writes and reads text and whole numbers, which most values are. They have no parts and are never shared, so each is only a
 * mark of one byte and its content. Results and lasting values have different marks.
 */
record CommonValues(int textMark, int intMark, int longMark) {

    /** Returns false, and writes nothing, if the value is of another kind. */
    boolean write(Output out, @Nullable Object value) {
        if (value instanceof String text) {
            out.writeByte(textMark);
            TextSerializer.write(out, text);
        } else if (value instanceof Integer number) {
            out.writeByte(intMark);
            out.writeVarInt(number, false);
        } else if (value instanceof Long number) {
            out.writeByte(longMark);
            out.writeVarLong(number, false);
        } else {
            return false;
        }
        return true;
    }

    /** Reads what follows a mark. Returns null, and reads nothing, if the mark is of another kind of value. */
    @Nullable
    Object read(int mark, Input in) {
        if (mark == textMark) {
            return TextSerializer.read(in);
        }
        if (mark == intMark) {
            return in.readVarInt(false);
        }
        return mark == longMark ? in.readVarLong(false) : null;
    }
}
