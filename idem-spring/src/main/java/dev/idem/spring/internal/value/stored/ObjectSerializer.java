package dev.idem.spring.internal.value.stored;

import com.esotericsoftware.kryo.kryo5.Kryo;
import com.esotericsoftware.kryo.kryo5.Serializer;
import com.esotericsoftware.kryo.kryo5.io.Input;
import com.esotericsoftware.kryo.kryo5.io.Output;
import java.lang.reflect.Field;
import org.springframework.util.ReflectionUtils;

/**
 * Stores an object or a record by its fields. Kryo's own serializer for this writes into memory without checking types, and
 * goes on where a replay would differ: it leaves transient fields null, and trusts a record's constructor to change nothing.
 */
final class ObjectSerializer extends Serializer<Object> {

    private final ObjectForm form;

    ObjectSerializer(Class<?> type) {
        this.form = new ObjectForm(type);
    }

    @Override
    public void write(Kryo kryo, Output out, Object object) {
        String constant = form.nameOfConstant(object);
        out.writeString(constant);
        if (constant != null) {
            return;
        }
        form.requireHelpersCanBeFilled(object);
        for (Field field : form.fields) {
            kryo.writeClassAndObject(out, ReflectionUtils.getField(field, object));
        }
        if (form.extendsContainer) {
            Containers.writeElements(kryo, out, object);
        }
    }

    @Override
    public Object read(Kryo kryo, Input in, Class<?> unused) {
        String constant = in.readString();
        if (constant != null) {
            return form.constant(constant);
        }
        if (form.isRecord) {
            Object[] components = new Object[form.fields.length];
            for (int i = 0; i < components.length; i++) {
                components[i] = kryo.readClassAndObject(in);
            }
            return form.newRecord(components);
        }
        Object object = form.newObject(false);
        kryo.reference(object);
        for (Field field : form.fields) {
            ReflectionUtils.setField(field, object, kryo.readClassAndObject(in));
        }
        if (form.extendsContainer) {
            Containers.readElements((ResultKryo) kryo, in, in.readVarInt(true), object, null);
        }
        return object;
    }
}
