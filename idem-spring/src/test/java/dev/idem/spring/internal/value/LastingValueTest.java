package dev.idem.spring.internal.value;

import static dev.idem.spring.internal.value.Values.CODEC;
import static dev.idem.spring.internal.value.Values.lasting;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.common.collect.ImmutableList;
import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import dev.idem.spi.StateCodec;
import dev.idem.spi.ValueCodec;
import dev.idem.spring.internal.json.Codecs;
import dev.idem.spring.internal.value.ReplayTest.Ajax;
import dev.idem.spring.internal.value.ReplayTest.Crew;
import dev.idem.spring.internal.value.ReplayTest.Declined;
import dev.idem.spring.internal.value.ReplayTest.Envelope;
import dev.idem.spring.internal.value.ReplayTest.Outcome;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Type;
import java.math.BigDecimal;
import java.security.Principal;
import java.sql.SQLException;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.beans.factory.support.DefaultListableBeanFactory;
import org.springframework.core.ParameterizedTypeReference;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.http.HttpStatusCode;
import org.springframework.messaging.Message;
import org.springframework.messaging.support.MessageBuilder;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;
import org.springframework.security.core.CredentialsContainer;
import org.springframework.security.core.userdetails.User;
import org.springframework.web.client.HttpClientErrorException;
import org.springframework.web.server.ResponseStatusException;

/** What a resumed call's argument, a step's outcome or a payload of the outbox may be, and what comes back. */
@SuppressWarnings({"ArrayRecordComponent", "UnusedVariable", "serial"})
class LastingValueTest {

    /** Every release must open these bytes, so never change them. */
    private static final String PINNED =
            "4c05ac014f6465762e6964656d2e737072696e672e696e7465726e616c2e76616c75652e4c617374696e6756616c75655465"
                    + "73742453616d706c652f6c696e65732f6b696e64732f6d61696c2f6c6f6f73652f7265667573616c056e416465762e696465"
                    + "6d2e737072696e672e696e7465726e616c2e76616c75652e4c617374696e6756616c756554657374244c696e655b5d020005"
                    + "84014f6465762e6964656d2e737072696e672e696e7465726e616c2e76616c75652e4c617374696e6756616c756554657374"
                    + "244c696e652f69642f6b696e642f73656c66030e056a436465762e6964656d2e737072696e672e696e7465726e616c2e7661"
                    + "6c75652e4c617374696e6756616c756554657374244b696e64084749465404010524536a6176612e7574696c2e456e756d53"
                    + "657400010908474946540526486a6176612e7574696c2e4f7074696f6e616c0105764f6465762e6964656d2e737072696e67"
                    + "2e696e7465726e616c2e76616c75652e4c617374696e6756616c756554657374244d61696c2f69642f746f0301010183c3a9"
                    + "eda08005244d6a6176612e7574696c2e547265654d6170000e010a6279746573054c4c6a6176612e7574696c2e496d6d7574"
                    + "61626c65436f6c6c656374696f6e73244c69737431320001050e56627974655b5d0201010e646563696d616c052a566a6176"
                    + "612e6d6174682e426967446563696d616c03009604010c646f75626c650522566a6176612e6c616e672e446f75626c650000"
                    + "00000000e03f0108666c61670524566a6176612e6c616e672e426f6f6c65616e010106696e740202010874696d650532566a"
                    + "6176612e74696d652e4f66667365744461746554696d65eb0f010100000080cab5ee0120010875756964051e566a6176612e"
                    + "7574696c2e5555494401000000000000000200000000000000057a586465762e6964656d2e737072696e672e696e7465726e"
                    + "616c2e76616c75652e4c617374696e6756616c756554657374245265667573616c2f636f6465010e7265667573656402063f"
                    + "59b643";

    private static final Type LOOSE = new ParameterizedTypeReference<Envelope<?>>() {}.getType();

    enum Kind {
        GIFT
    }

    record Mail(long id, String to) {}

    record Letter(long id, String to) {}

    static class Line {
        long id = 7;
        Kind kind = Kind.GIFT;
        Line self = this;
    }

    record Sample(Line[] lines, Set<Kind> kinds, Optional<Mail> mail, Map<String, Object> loose, Refusal refusal) {}

    static class Refusal extends IllegalStateException {
        final int code;

        Refusal(int code, Throwable cause) {
            super("refused", cause);
            this.code = code;
        }

        @Override
        public String getMessage() {
            return code + ": " + super.getMessage();
        }
    }

    static class Parent {
        int size = 1;
    }

    @SuppressWarnings("HidingField")
    static class Child extends Parent {
        int size = 2;
    }

    @Test
    void storedBytesAreFixedAndStillOpen() throws IOException {
        Sample sample = new Sample(
                new Line[] {null, new Line()},
                EnumSet.of(Kind.GIFT),
                Optional.of(new Mail(-1, "\u00e9\ud800")),
                new TreeMap<>(Map.of(
                        "int",
                        1,
                        "double",
                        0.5,
                        "flag",
                        true,
                        "decimal",
                        new BigDecimal("1.50"),
                        "uuid",
                        new UUID(1, 2),
                        "bytes",
                        List.of(new byte[] {1}),
                        "time",
                        OffsetDateTime.parse("2027-01-01T00:00:00.5+08:00"))),
                new Refusal(3, null));

        assertThat(HexFormat.of().formatHex(CODEC.encodeLasting("It", sample, Sample.class)))
                .isEqualTo(PINNED);
        assertThat(CODEC.decodeLasting(HexFormat.of().parseHex(PINNED), Sample.class))
                .usingRecursiveComparison()
                .withStrictTypeChecking()
                .withEqualsForType((one, other) -> one.toString().equals(other.toString()), Refusal.class)
                .isEqualTo(sample);
    }

    @ParameterizedTest
    @MethodSource("dev.idem.spring.internal.value.ReplayTest#looseValues")
    void aValueInALoosePlaceComesBackEqual(Object value) throws IOException {
        Object copy = ((Envelope<?>)
                        CODEC.decodeLasting(CODEC.encodeLasting("It", new Envelope<>(1, value), LOOSE), LOOSE))
                .data();

        assertThat(copy).isEqualTo(value).hasToString(value.toString());
        assertThat(lasting(value, Object.class)).isEqualTo(value);
        if (!value.equals(Set.of())) {
            assertThat(copy).hasSameClassAs(value);
        }
    }

    @Test
    void valuesOfLibrariesComeBackEqual() throws IOException {
        JsonNode tree = new ObjectMapper().readTree("{\"a\":[1,\"b\",2.5,true,null]}");
        Struct struct = Struct.newBuilder()
                .putFields("a", Value.newBuilder().setBoolValue(true).build())
                .build();
        Message<Mail> message =
                MessageBuilder.withPayload(new Mail(1, "a")).setHeader("b", 2L).build();

        assertThat(lasting(tree, JsonNode.class)).isEqualTo(tree);
        assertThat(lasting(struct, Struct.class)).isEqualTo(struct);
        assertThat(lasting(message, new ParameterizedTypeReference<Message<Mail>>() {}.getType()))
                .isEqualTo(message);
        assertThat(lasting(ImmutableList.of(1, 2), List.class)).isEqualTo(List.of(1, 2));
    }

    @Test
    void unusualClassesComeBackWhole() throws IOException {
        Ajax ajax = new Ajax();
        ajax.clear();
        ajax.put("a", 1L);
        ajax.code = 3;
        Crew crew = new Crew();
        crew.zone = List.of("north");
        crew.all.add(crew);

        Ajax map = (Ajax) lasting(ajax, Ajax.class);
        Crew cycle = (Crew) lasting(crew, Crew.class);
        Child child = (Child) lasting(new Child(), Child.class);

        assertThat(map).isEqualTo(Map.of("a", 1L));
        assertThat(map.code).isEqualTo(3);
        assertThat(cycle.all.contains(cycle)).isTrue();
        assertThat(List.of(((Parent) child).size, child.size)).containsExactly(1, 2);
        assertThat(lasting(ReplayTest.Status.OK, ReplayTest.Status.class)).isSameAs(ReplayTest.Status.OK);
        assertThat(((ReplayTest.Guarded) lasting(new ReplayTest.Guarded(), ReplayTest.Guarded.class)).lock)
                .isNotNull();
    }

    @Test
    void whatWouldNotDecodeAsItsDeclaredTypeIsRefused() {
        record Loose(Map<String, Object> data) {}
        List<Object> endless = new ArrayList<>();
        endless.add(endless);

        assertRefused(new Letter(1, "a"), Mail.class, "Letter does not fit the declared", "Mail");
        assertRefused("a", Mail.class, "String does not fit");
        assertRefused(null, long.class, "null does not fit");
        assertRefused(List.of("a"), new ParameterizedTypeReference<List<Mail>>() {}.getType(), "String does not fit");
        assertRefused(new Declined(), Outcome.class, "Declined", "seal its supertype");
        assertRefused(new Loose(Map.of("a", List.of(new Mail(1, "a")))), Loose.class, "'data'", "does not lead to");
        assertRefused(new ReplayTest.Masking("1"), ReplayTest.Masking.class, "changes phone");
        assertRefused(new ReplayTest.Unmakeable(1), ReplayTest.Unmakeable.class, "lock");
        assertRefused(new Envelope<>(1, InputStream.nullInputStream()), Envelope.class, "'data'", "not plain data");
        assertRefused(endless, List.class, "deep");
    }

    @Test
    void anExceptionComesBackWithItsMessageAndFieldsButNoCause() throws IOException {
        Refusal copy = (Refusal) lasting(new Refusal(3, new IOException()), Refusal.class);

        assertThat(copy).hasMessage("3: refused").hasNoCause();
        assertThat(copy.code).isEqualTo(3);
        assertThat((Throwable) lasting(new IllegalArgumentException("no"), IllegalArgumentException.class))
                .isExactlyInstanceOf(IllegalArgumentException.class)
                .hasMessage("no");
        assertThat(((Throwable) lasting(new IOException(), IOException.class)).getMessage())
                .isNull();
    }

    @Test
    void anExceptionThatWouldComeBackChangedIsRefused() {
        class Wrapping extends RuntimeException {
            @Override
            public String getMessage() {
                return "because of " + getCause();
            }
        }

        assertRefused(new Wrapping().initCause(new IOException()), Wrapping.class, "message");
        assertRefused(new SQLException("no", "23505"), SQLException.class, "not plain data");
    }

    @Test
    void springsWebExceptionsComeBack() throws IOException {
        HttpHeaders headers = new HttpHeaders();
        headers.add("Retry-After", "3");
        HttpClientErrorException thrown = HttpClientErrorException.create(
                HttpStatus.NOT_FOUND, "Gone", HttpHeaders.readOnlyHttpHeaders(headers), "{}".getBytes(UTF_8), UTF_8);
        thrown.setBodyConvertFunction(type -> "a body");

        var client = (HttpClientErrorException.NotFound) lasting(thrown, thrown.getClass());

        assertThat(client).hasMessage(thrown.getMessage());
        assertThat(client.getStatusCode()).isEqualTo(HttpStatus.NOT_FOUND);
        assertThat(client.getResponseBodyAsString()).isEqualTo("{}");
        assertThat(client.getResponseHeaders().getFirst("retry-after")).isEqualTo("3");
        for (int code : new int[] {402, 499}) {
            var status = new ResponseStatusException(HttpStatusCode.valueOf(code), "Declined");
            var copy = (ResponseStatusException) lasting(status, status.getClass());

            assertThat(copy.getStatusCode()).isEqualTo(status.getStatusCode());
            assertThat(copy.getReason()).isEqualTo("Declined");
            assertThat(copy.getBody()).isEqualTo(status.getBody());
        }
    }

    @Test
    void aCredentialIsRefusedAtAnyDepth() {
        record Secret(String password) implements CredentialsContainer {
            @Override
            public void eraseCredentials() {}
        }
        HttpHeaders headers = new HttpHeaders();
        headers.set("authorization", "Bearer a");

        for (Object credential : List.of(
                (Principal) () -> "ann",
                new UsernamePasswordAuthenticationToken("ann", "a"),
                new User("ann", "a", List.of()),
                new Secret("a"),
                headers)) {
            assertRefused(credential, credential.getClass(), "is a credential");
            assertRefused(
                    new Envelope<>(1, Map.of("a", List.of(Optional.of(credential)))),
                    Envelope.class,
                    "'data'",
                    "is a credential");
        }
    }

    @Test
    @Timeout(30)
    void encodingStopsAtTheMaxResultSize() {
        String text = "x".repeat(100_000);
        Object doubling = 1;
        for (int i = 0; i < 60; i++) {
            doubling = List.of(doubling, doubling);
        }

        for (Object large : List.of(
                text.repeat(11),
                new byte[1 << 20],
                new Envelope<>(1, Collections.nCopies(100_000, text)),
                Collections.nCopies(Integer.MAX_VALUE, 1),
                doubling)) {
            assertRefused(large, large.getClass(), "over the max result size");
        }
    }

    @Test
    void aValueOfJustTheMaxResultSizeIsStored() {
        int size = CODEC.encodeLasting("It", "abc", String.class).length;
        ValueCodec tight = new ValueCodec(Codecs.of(new DefaultListableBeanFactory()), size);

        assertThat(tight.encodeLasting("It", "abc", String.class)).hasSize(size);
        assertThatIllegalArgumentException().isThrownBy(() -> tight.encodeLasting("It", "abcd", String.class));
    }

    @Test
    void anApplicationsOwnCodecIsUsedAndHeldToTheSameLimits() throws IOException {
        ValueCodec json = new ValueCodec(((StateCodec) Codecs.of(new DefaultListableBeanFactory())).format1(), 30);
        ValueCodec text = new ValueCodec(null, 30);

        byte[] stored = json.encodeLasting("It", new Mail(1, "a"), Mail.class);

        assertThat(new String(stored, UTF_8)).isEqualTo("V{\"id\":1,\"to\":\"a\"}");
        assertThat(json.decodeLasting(stored, Letter.class)).isEqualTo(new Letter(1, "a"));
        assertThat(text.decodeLasting(text.encodeLasting("It", "a", String.class), String.class))
                .isEqualTo("a");
        for (ValueCodec codec : List.of(json, text)) {
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> codec.encodeLasting("It", "x".repeat(30), String.class))
                    .withMessageContaining("over the max result size");
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> codec.encodeLasting("It", new Letter(1, "a"), Mail.class))
                    .withMessageContaining("does not fit");
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> codec.encodeLasting("It", (Principal) () -> "ann", Principal.class))
                    .withMessageContaining("is a credential");
        }
    }

    @Test
    void anOperatorsJsonNullAndNothingDecode() throws IOException {
        assertThat(CODEC.decodeLasting(ValueCodec.fromOperator("{\"id\":1,\"to\":\"a\"}"), Mail.class))
                .isEqualTo(new Mail(1, "a"));
        assertThat(CODEC.decodeLasting(CODEC.encodeLasting("It", null, Mail.class), Mail.class))
                .isNull();
        assertThat(lasting("a", void.class)).isNull();
        assertThat(CODEC.decodeLasting(CODEC.encodeLasting("It", 5L, long.class), long.class))
                .isEqualTo(5L);
    }

    @Test
    void aChangeToAnyByteIsNoticed() {
        byte[] stored = CODEC.encodeLasting("It", new Envelope<>(1, new long[] {1, 2}), LOOSE);

        for (int i = 0; i < stored.length; i++) {
            for (int change = 1; change < 256; change++) {
                byte[] damaged = stored.clone();
                damaged[i] ^= (byte) change;
                assertThatIOException().isThrownBy(() -> CODEC.decodeLasting(damaged, LOOSE));
            }
        }
    }

    private static void assertRefused(Object value, Type declared, String... words) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> CODEC.encodeLasting("The payload", value, declared))
                .withMessageStartingWith("The payload cannot be stored: ")
                .withMessageContainingAll(words);
    }
}
