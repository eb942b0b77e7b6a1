package dev.idem.it.values;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonValue;
import dev.idem.IdemException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.OnEachStore;
import dev.idem.it.rig.Output;
import dev.idem.it.rig.Stub;
import dev.idem.spring.Idempotent;
import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.math.BigDecimal;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.context.ApplicationEvent;
import org.springframework.core.io.InputStreamResource;
import org.springframework.core.io.Resource;
import org.springframework.data.domain.Page;
import org.springframework.data.domain.PageImpl;
import org.springframework.data.domain.PageRequest;
import org.springframework.data.domain.Sort;
import org.springframework.messaging.Message;
import org.springframework.messaging.support.MessageBuilder;
import org.springframework.mock.web.MockMultipartFile;
import org.springframework.web.multipart.MultipartFile;

/** What a service compares of its arguments, and what a repeat gets, beside a JSON mapper that hides and masks. */
class ContentTest {

    @RegisterExtension
    static final Apps APPS =
            new Apps(backend -> backend.setup(Payouts.class, Publisher.class).withoutWeb());

    @RegisterExtension
    final Output output = new Output();

    record Phone(String number) {
        @JsonValue
        String masked() {
            return "138****";
        }
    }

    record Payout(
            String stubId,

            @JsonProperty(access = JsonProperty.Access.WRITE_ONLY)
            String account,

            Phone phone) {}

    record Receipt(Phone phone, @JsonIgnore String account, Map<String, Object> more, OffsetDateTime at) {}

    record Callback(String stubId, BigDecimal amount, String signature) {}

    record Attachment(String name, InputStream bytes) {}

    @SuppressWarnings("serial")
    static class Paid extends ApplicationEvent {
        public final String stubId;

        Paid(Object source, String stubId) {
            super(source);
            this.stubId = stubId;
        }
    }

    /** Its state changes with each event that it is the source of. */
    static class Publisher {
        int published;

        Paid paid(String stubId) {
            published++;
            return new Paid(this, stubId);
        }
    }

    static class Payouts {

        @Idempotent(key = "#payout.stubId")
        public Receipt pay(Payout payout) throws Exception {
            Map<String, Object> more =
                    Map.of("run", (long) Stub.run(payout.stubId()), "sum", new BigDecimal("0.10000000000000000001"));
            return new Receipt(payout.phone(), payout.account(), more, OffsetDateTime.now(ZoneOffset.ofHours(8)));
        }

        @Idempotent(from = Idempotent.From.ARGUMENTS)
        public void click(Payout payout) throws Exception {
            Stub.run(payout.stubId());
        }

        @Idempotent(key = "#callback.stubId", content = "#callback.amount")
        public int byAmount(Callback callback) throws Exception {
            return Stub.run(callback.stubId());
        }

        @Idempotent(key = "#callback.stubId", content = Idempotent.NONE)
        public int byKey(Callback callback, InputStream body) throws Exception {
            return Stub.run(callback.stubId());
        }

        @Idempotent(
                from = Idempotent.From.ARGUMENTS,
                content = "{#callback, #user + #coupon}",
                ignore = "callback.signature")
        public void claim(Callback callback, long user, long coupon) throws Exception {
            Stub.run(callback.stubId());
        }

        @Idempotent(key = "#message.payload.stubId")
        public int handle(Message<Payout> message) throws Exception {
            return Stub.run(message.getPayload().stubId());
        }

        @Idempotent(key = "#event.stubId")
        public int on(Paid event) throws Exception {
            return Stub.run(event.stubId);
        }

        @Idempotent(key = "#stubId")
        public int upload(String stubId, List<MultipartFile> files) throws Exception {
            return Stub.run(stubId) + files.get(0).getBytes().length;
        }

        @Idempotent(key = "#stubId")
        public String store(String stubId, Resource file) throws Exception {
            return Stub.run(stubId) + file.getContentAsString(UTF_8);
        }

        @Idempotent(key = "#stubId")
        public Page<Phone> page(String stubId) throws Exception {
            return new PageImpl<>(
                    List.of(new Phone("1")), PageRequest.of(2, 1, Sort.by("number")), 10 + Stub.run(stubId));
        }
    }

    static class Streams {

        @Idempotent(key = "#id")
        public void store(String id, InputStreamResource file) {}
    }

    static class Later {

        @Idempotent(key = "#id", content = "#order")
        public void place(String id, CompletableFuture<String> order) {}
    }

    static class Attachments {

        @Idempotent(key = "#id")
        public void store(String id, List<Attachment> files) {}
    }

    static class Reports {

        @Idempotent(key = "#id")
        public InputStream report(String id) {
            return InputStream.nullInputStream();
        }
    }

    @OnEachStore
    void whatTheMapperHidesOrMasksIsComparedAndReplayed(Backend backend) throws Exception {
        Payouts payouts = APPS.on(backend).bean(Payouts.class);
        String stubId = Stub.plain().id();

        Receipt first = payouts.pay(new Payout(stubId, "A", new Phone("1380001")));

        assertThat(APPS.other(backend).bean(Payouts.class).pay(new Payout(stubId, "A", new Phone("1380001"))))
                .isEqualTo(first);
        assertThatThrownBy(() -> payouts.pay(new Payout(stubId, "B", new Phone("1380001"))))
                .isInstanceOf(IdemException.KeyReused.class);
        assertThatThrownBy(() -> payouts.pay(new Payout(stubId, "A", new Phone("1380002"))))
                .isInstanceOf(IdemException.KeyReused.class);
    }

    @OnEachStore
    void argumentsThatLookAlikeInJsonAreNoDoubleClick(Backend backend) throws Exception {
        Payouts payouts = APPS.on(backend).bean(Payouts.class);
        Stub stub = Stub.plain();

        payouts.click(new Payout(stub.id(), "A", null));
        payouts.click(new Payout(stub.id(), "B", null));

        assertThatThrownBy(() -> payouts.click(new Payout(stub.id(), "B", null)))
                .isInstanceOf(IdemException.Duplicate.class);
        assertThat(stub.runs()).isEqualTo(2);
    }

    @Test
    void contentSaysWhatIsComparedAndNoneComparesNothing() throws Exception {
        Payouts payouts = APPS.on(Backend.H2).bean(Payouts.class);
        String stubId = Stub.plain().id();
        Callback other = new Callback(stubId, BigDecimal.TEN, "third");

        assertThat(payouts.byAmount(new Callback(stubId, new BigDecimal("1.5"), "first")))
                .isEqualTo(1);
        assertThat(payouts.byAmount(new Callback(stubId, new BigDecimal("1.50"), "second")))
                .isEqualTo(1);
        assertThatThrownBy(() -> payouts.byAmount(other)).isInstanceOf(IdemException.KeyReused.class);
        assertThat(payouts.byKey(new Callback(stubId, BigDecimal.ONE, "first"), InputStream.nullInputStream()))
                .isEqualTo(2);
        assertThat(payouts.byKey(other, InputStream.nullInputStream())).isEqualTo(2);
    }

    @Test
    void contentKeepsTheOperandsOfASumApartAndLeavesOutWhatIsIgnored() throws Exception {
        Payouts payouts = APPS.on(Backend.H2).bean(Payouts.class);
        Stub stub = Stub.plain();

        payouts.claim(new Callback(stub.id(), BigDecimal.ONE, "first"), 1, 2);
        payouts.claim(new Callback(stub.id(), BigDecimal.ONE, "first"), 2, 1);

        assertThatThrownBy(() -> payouts.claim(new Callback(stub.id(), BigDecimal.ONE, "second"), 1, 2))
                .isInstanceOf(IdemException.Duplicate.class);
        assertThat(stub.runs()).isEqualTo(2);
    }

    @Test
    void messagesEventsAndUploadsAreComparedByWhatTheyCarry() throws Exception {
        App app = APPS.on(Backend.H2);
        Payouts payouts = app.bean(Payouts.class);
        String stubId = Stub.plain().id();

        for (int round = 0; round < 2; round++) {
            assertThat(payouts.handle(MessageBuilder.withPayload(new Payout(stubId, "A", null))
                            .build()))
                    .isEqualTo(1);
            assertThat(payouts.on(app.bean(Publisher.class).paid(stubId))).isEqualTo(2);
            assertThat(payouts.upload(stubId, List.of(new MockMultipartFile("f", new byte[10]))))
                    .isEqualTo(13);
            assertThat(payouts.store(stubId, once("text"))).isEqualTo("4text");
        }
        assertThatThrownBy(() -> payouts.handle(MessageBuilder.withPayload(new Payout(stubId, "B", null))
                        .build()))
                .isInstanceOf(IdemException.KeyReused.class);
        assertThatThrownBy(() -> payouts.upload(stubId, List.of(new MockMultipartFile("f", new byte[9]))))
                .isInstanceOf(IdemException.KeyReused.class);
        assertThatThrownBy(() -> payouts.store(stubId, once("other"))).isInstanceOf(IdemException.KeyReused.class);
    }

    @Test
    void aPageOfSpringDataIsReplayed() throws Exception {
        Payouts payouts = APPS.on(Backend.H2).bean(Payouts.class);
        String stubId = Stub.plain().id();

        assertThat(payouts.page(stubId)).isEqualTo(payouts.page(stubId));
    }

    @Test
    void startUpNamesAStreamAmongTheArgumentsAndAResultThatCanNeverBeReplayed() {
        assertThat(Backend.MEMORY.setup(Streams.class).withoutWeb().startupFailure())
                .hasMessageContaining("ignore = \"file\"");
        assertThat(Backend.MEMORY.setup(Attachments.class).withoutWeb().startupFailure())
                .hasMessageContaining("ignore = \"files.bytes\"");

        assertThat(Backend.MEMORY.setup(Later.class).withoutWeb().startupFailure())
                .hasMessageContaining("take the value itself");

        Backend.MEMORY.setup(Reports.class, Payouts.class).withoutWeb().start().close();

        assertThat(output.toString().lines().filter(line -> line.contains("can never be replayed")))
                .singleElement()
                .asString()
                .contains("Reports#report", "java.io.InputStream");
    }

    private static Resource once(String text) {
        return new InputStreamResource(new ByteArrayInputStream(text.getBytes(UTF_8)));
    }
}
