package dev.idem.it.messaging;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import com.google.protobuf.BytesValue;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.spring.Idempotent;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.avro.Schema;
import org.apache.avro.SchemaBuilder;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.avro.specific.SpecificDatumReader;
import org.apache.avro.specific.SpecificRecordBase;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.Deserializer;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.transaction.annotation.Transactional;

/** Avro and protobuf values as a listener's argument and key. Each is decoded anew from what the broker delivers. */
class BinaryKeysTest {

    private static final Schema PAYMENT =
            SchemaBuilder.record("Payment").fields().requiredBytes("id").endRecord();

    /** The id of each run, in hexadecimal, after the name of its listener. */
    private static final List<String> RUNS = new CopyOnWriteArrayList<>();

    /** A record in the form that Avro's compiler generates. */
    public static class Payment extends SpecificRecordBase {
        private ByteBuffer id;

        public ByteBuffer getId() {
            return id;
        }

        @Override
        public Schema getSchema() {
            return PAYMENT;
        }

        @Override
        public Object get(int field) {
            return id;
        }

        @Override
        public void put(int field, Object value) {
            id = (ByteBuffer) value;
        }
    }

    public static class Decoder implements Deserializer<Object> {
        @Override
        public Object deserialize(String topic, byte[] data) {
            BinaryDecoder avro = DecoderFactory.get().binaryDecoder(data, null);
            try {
                return switch (topic) {
                    case "avro-generic" -> new GenericDatumReader<>(PAYMENT).read(null, avro);
                    case "avro-specific" -> new SpecificDatumReader<Payment>(PAYMENT).read(new Payment(), avro);
                    default -> BytesValue.parseFrom(data);
                };
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }

    static class Listeners {
        private final Ledger ledger;

        Listeners(Ledger ledger) {
            this.ledger = ledger;
        }

        @KafkaListener(id = "avro-generic", topics = "avro-generic")
        @Idempotent(key = "#payment.get('id')")
        @Transactional
        public void generic(GenericRecord payment) {
            note("avro-generic", (ByteBuffer) payment.get("id"));
        }

        @KafkaListener(id = "avro-specific", topics = "avro-specific")
        @Idempotent(key = "#payment.id")
        @Transactional
        public void specific(Payment payment) {
            note("avro-specific", payment.getId());
        }

        @KafkaListener(id = "protobuf", topics = "protobuf")
        @Idempotent(key = "#payment.value")
        @Transactional
        public void protobuf(BytesValue payment) {
            note("protobuf", payment.getValue().asReadOnlyByteBuffer());
        }

        @KafkaListener(
                id = "by-content",
                topics = {"avro-generic", "avro-specific", "protobuf"})
        public void byContent(ConsumerRecord<?, ?> record) {
            ledger.book(record.topic(), record.value());
        }

        /** Reads the buffer as a listener would, which finds it empty if making the key has used it up. */
        private static void note(String listener, ByteBuffer id) {
            byte[] bytes = new byte[id.remaining()];
            id.get(bytes);
            RUNS.add(listener + " " + HexFormat.of().formatHex(bytes));
        }
    }

    /** Its key is the whole value. */
    static class Ledger {
        @Idempotent(from = Idempotent.From.ARGUMENTS, ttl = "1h", onDuplicate = Idempotent.OnDuplicate.REPLAY)
        @Transactional
        public void book(String topic, Object payment) {
            RUNS.add("booked " + topic);
        }
    }

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> KafkaTest.connected(
                    backend.setup(Listeners.class, Ledger.class).withoutWeb())
            .set("spring.kafka.consumer.value-deserializer", Decoder.class.getName())
            .set("spring.kafka.producer.value-serializer", ByteArraySerializer.class.getName()));

    @ParameterizedTest
    @ValueSource(strings = {"avro-generic", "avro-specific", "protobuf"})
    @SuppressWarnings("unchecked")
    void threeIdsThatAreEachSentThreeTimesHaveThreeEffects(String topic) throws IOException {
        App app = APPS.on(Backend.H2);
        KafkaTemplate<String, byte[]> kafka = app.bean(KafkaTemplate.class);

        // These bytes are not UTF-8, so as text they would all be the same.
        for (int id : List.of(0x80, 0x81, 0x80, 0x82, 0x82, 0x81, 0x80, 0x81, 0x82)) {
            kafka.send(topic, 0, null, encode(topic, new byte[] {(byte) id})).join();
        }
        KafkaLag.drain(
                        app,
                        List.of(
                                new KafkaLag.Subscription(topic, topic),
                                new KafkaLag.Subscription("by-content", topic)))
                .awaitDrained();

        assertThat(RUNS)
                .filteredOn(run -> run.startsWith(topic))
                .containsExactly(topic + " 80", topic + " 81", topic + " 82");
        assertThat(RUNS).filteredOn(("booked " + topic)::equals).hasSize(3);
    }

    private static byte[] encode(String topic, byte[] id) throws IOException {
        if (topic.equals("protobuf")) {
            return BytesValue.of(ByteString.copyFrom(id)).toByteArray();
        }
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        new GenericDatumWriter<>(PAYMENT)
                .write(
                        new GenericRecordBuilder(PAYMENT)
                                .set("id", ByteBuffer.wrap(id))
                                .build(),
                        EncoderFactory.get().directBinaryEncoder(out, null));
        return out.toByteArray();
    }
}
