package dev.idem.spring.internal.value.stored;

import com.esotericsoftware.kryo.kryo5.KryoException;
import com.esotericsoftware.kryo.kryo5.io.KryoBufferOverflowException;

/** Says at which field of a lasting value something has gone wrong. Each object on the way out puts its own field in front. */
final class FieldException extends KryoException {

    private static final long serialVersionUID = 1L;

    /** The innermost fields are kept, since a path may be a thousand long. */
    private static final int MAX_PATH = 200;

    private String path;

    private FieldException(String field, RuntimeException cause) {
        super(cause instanceof KryoException ? cause.getMessage() : cause.toString(), cause);
        this.path = field;
    }

    /** Returns what to throw on, for a failure at or below a field. */
    static RuntimeException at(String field, RuntimeException failure) {
        if (failure instanceof FieldException below) {
            below.path = below.path.length() < MAX_PATH ? field + "." + below.path : below.path;
            return below;
        }
        return failure instanceof KryoBufferOverflowException ? failure : new FieldException(field, failure);
    }

    @Override
    public String getMessage() {
        return "at the field '" + path + "', " + super.getMessage();
    }
}
