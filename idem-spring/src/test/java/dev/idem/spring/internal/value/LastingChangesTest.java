package dev.idem.spring.internal.value;

import static dev.idem.spring.internal.value.Values.lasting;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.idem.spi.ValueCodec;
import dev.idem.spring.internal.json.Codecs;
import dev.idem.spring.internal.value.stored.Moved;
import java.io.IOException;
import java.lang.reflect.Type;
import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Date;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.support.DefaultListableBeanFactory;
import org.springframework.core.ParameterizedTypeReference;

/** A value is stored as one class, and read as what that class has become in a later deployment or in the handler's service. */
@SuppressWarnings({"ArrayRecordComponent", "JavaUtilDate", "UnusedMethod", "UnusedVariable"})
class LastingChangesTest {

    enum Kind {
        GIFT,
        SALE {}
    }

    record Line(long amount, Kind kind) {}

    record Order(String id, List<Line> lines) {}

    enum Sort {
        NEW,
        SALE,
        GIFT
    }

    record Position(Sort kind, Long amount) {}

    sealed interface Payment {}

    record Card(String number) implements Payment {}

    record Voucher(String number) implements Payment {}

    sealed interface Result<T> {}

    record Ok<V>(V value) implements Result<V> {}

    sealed interface OrderEvent {}

    interface Orders {
        record Created(long id) implements OrderEvent {}
    }

    record Box<T>(T value) {}

    static class Outcome {}

    static class Declined extends Outcome {}

    static class Account {
        long id = 7;
        String note;
        Account partner;
    }

    static class Grown {
        long id;
        String note = "none";
        Grown partner;
        List<String> tags = new ArrayList<>();
    }

    private static final Line LINE = new Line(5, Kind.SALE);
    private static final Position POSITION = new Position(Sort.SALE, 5L);
    private static final Order ORDER = new Order("a", List.of(LINE));

    @Test
    void classesMayBeRenamedAndTheirFieldsAndConstantsReordered() throws IOException {
        record Purchase(List<Position> lines, String id) {}

        assertThat(lasting(ORDER, Purchase.class)).isEqualTo(new Purchase(List.of(POSITION), "a"));
    }

    @Test
    void aRenamedClassIsFoundInEveryKindOfPlace() throws IOException {
        record Before(
                Line[] array,
                Optional<Line> optional,
                Map<Kind, Set<Line>> map,
                Map.Entry<Kind, Line> entry,
                Result<Line> sealed,
                Box<? extends Line> box,
                EnumSet<Kind> none,
                EnumMap<Kind, Line> byKind) {}
        record After(
                Position[] array,
                Optional<Position> optional,
                Map<Sort, Set<Position>> map,
                Map.Entry<Sort, Position> entry,
                Result<Position> sealed,
                Box<? extends Position> box,
                EnumSet<Sort> none,
                EnumMap<Sort, Position> byKind) {}
        Before before = new Before(
                new Line[] {LINE},
                Optional.of(LINE),
                Map.of(Kind.GIFT, Set.of(LINE)),
                Map.entry(Kind.GIFT, LINE),
                new Ok<>(LINE),
                new Box<>(LINE),
                EnumSet.noneOf(Kind.class),
                new EnumMap<>(Map.of(Kind.SALE, LINE)));

        After after = (After) lasting(before, After.class);

        assertThat(after.array).containsExactly(POSITION);
        assertThat(after)
                .isEqualTo(new After(
                        after.array,
                        Optional.of(POSITION),
                        Map.of(Sort.GIFT, Set.of(POSITION)),
                        Map.entry(Sort.GIFT, POSITION),
                        new Ok<>(POSITION),
                        new Box<>(POSITION),
                        EnumSet.noneOf(Sort.class),
                        new EnumMap<>(Map.of(Sort.SALE, POSITION))));
    }

    @Test
    void aClassMayBecomeARecordAndLoseAFieldThatWasNull() throws IOException {
        record Slim(long id, int added, List<String> tags) {
            Slim {
                tags = tags == null ? List.of() : tags;
            }
        }

        assertThat(lasting(new Account(), Slim.class)).isEqualTo(new Slim(7, 0, List.of()));
    }

    @Test
    void anAddedFieldGetsItsInitialValueAndAStoredNullStaysNull() throws IOException {
        Account account = new Account();
        account.partner = account;

        Grown grown = (Grown) lasting(account, Grown.class);

        assertThat(grown.id).isEqualTo(7);
        assertThat(grown.tags).isEmpty();
        assertThat(grown.note).isNull();
        assertThat(grown.partner).isSameAs(grown);
    }

    @Test
    void aNumberMayBeBoxedUnboxedOrWidened() throws IOException {
        record Narrow(int count, Long sum) {}
        record Wide(Long count, long sum) {}

        assertThat(lasting(new Narrow(1, 2L), Wide.class)).isEqualTo(new Wide(1L, 2));
        assertFails(new Narrow(1, null), Wide.class, "'sum'", "null");
        assertFails(new Wide(1L, 2), Narrow.class, "'count'", "int");
    }

    @Test
    void aRenamedAmountFailsAndNeverBecomesZero() {
        record Renamed(long total, Kind kind) {}
        record Later(String id, List<Renamed> lines) {}

        assertFails(ORDER, Later.class, "'lines.amount'", "no such field");
    }

    @Test
    void aFieldWhoseTypeNoLongerFitsFails() {
        record Decimal(BigDecimal amount, Kind kind) {}
        record Textual(long amount, String kind) {}
        record Texts(String id, List<String> lines) {}
        record Unique(String id, Set<Line> lines) {}

        assertFails(LINE, Decimal.class, "'amount'", "BigDecimal");
        assertFails(LINE, Textual.class, "'kind'");
        assertFails(ORDER, Texts.class, "'lines'");
        assertFails(ORDER, Unique.class, "'lines'");
        assertFails(new Box<>(Instant.EPOCH), new ParameterizedTypeReference<Box<LocalDate>>() {}.getType(), "'value'");
        assertFails(
                new Box<>(new Date(1)), new ParameterizedTypeReference<Box<java.sql.Date>>() {}.getType(), "'value'");
    }

    @Test
    void aConstantThatIsGoneFails() {
        enum Fewer {
            GIFT
        }
        record Later(long amount, Fewer kind) {}

        assertFails(LINE, Later.class, "'kind'", "SALE");
    }

    @Test
    void aConstructorThatNowChangesAStoredValueFails() {
        record Cents(long amount, Kind kind) {
            Cents {
                amount *= 100;
            }
        }

        assertFails(LINE, Cents.class, "changes amount");
    }

    @Test
    void subtypesAreFoundAfterAMoveByTheirOwnNames() throws IOException {
        assertThat(lasting(new Voucher("1"), Moved.Means.class)).isEqualTo(new Moved.Voucher("1"));
        assertThat(lasting(new Moved.Card("1"), Payment.class)).isEqualTo(new Card("1"));
        assertThat(lasting(new Moved.Refund.Created(1), Moved.Event.class)).isEqualTo(new Moved.Refund.Created(1));
    }

    @Test
    void aSubtypeIsNeverGuessedNorReadAsItsParent() {
        record Coupon(String number) {}
        record Created(long id) {}

        assertFails(new Coupon("1"), Payment.class, "Coupon");
        assertFails(new Created(1), Moved.Event.class, "Created");
        assertFails(new Moved.Refund.Created(1), OrderEvent.class, "Refund$Created");
        assertFails(new Declined(), Moved.Outcome.class, "Declined");
    }

    @Test
    void aSubtypeThatIsRegisteredWithTheMapperMayMove() throws IOException {
        ObjectMapper mapper = new ObjectMapper();
        mapper.registerSubtypes(Moved.Declined.class);
        DefaultListableBeanFactory beans = new DefaultListableBeanFactory();
        beans.registerSingleton("mapper", mapper);
        ValueCodec later = new ValueCodec(Codecs.of(beans), 1000);

        byte[] stored = Values.CODEC.encodeLasting("It", new Declined(), Declined.class);

        assertThat(later.decodeLasting(stored, Moved.Outcome.class)).isExactlyInstanceOf(Moved.Declined.class);
    }

    @Test
    void aPayloadThatIsDeclaredByItsOwnClassIsReadAsTheHandlersType() throws IOException {
        Type positions = new ParameterizedTypeReference<List<Position>>() {}.getType();
        Map<String, Object> loose = Map.of("id", 1L, "count", 2, "sums", List.of(new BigDecimal("1.50")));

        for (List<Line> lines : List.of(
                List.of(LINE),
                new ArrayList<>(List.of(LINE)),
                List.of(LINE, LINE).subList(0, 1))) {
            assertThat(lasting(lines, positions)).isEqualTo(List.of(POSITION));
        }
        assertThat(lasting(List.of(LINE), new ParameterizedTypeReference<ArrayList<Line>>() {}.getType()))
                .isInstanceOf(ArrayList.class)
                .isEqualTo(List.of(LINE));
        assertThat(lasting(loose, new ParameterizedTypeReference<Map<String, Object>>() {}.getType()))
                .isEqualTo(loose);
        assertThat(lasting(loose, HashMap.class)).isInstanceOf(HashMap.class).isEqualTo(loose);
        assertThat(lasting(
                        new Box<>(List.of(new Card("1"))),
                        new ParameterizedTypeReference<Box<List<Payment>>>() {}.getType()))
                .isEqualTo(new Box<>(List.of(new Card("1"))));
        assertThat(lasting(Kind.SALE, Sort.class)).isEqualTo(Sort.SALE);
        assertThat(lasting(EnumSet.noneOf(Kind.class), Set.class)).isEqualTo(Set.of());
        assertThat((Object[]) lasting(new Line[] {LINE}, Position[].class)).containsExactly(POSITION);
    }

    @Test
    void aClassThatOnlyTheStoreNamesIsNotMade() {
        assertFails(LINE, Object.class, "Line");
        assertFails(Map.of("a", LINE), new ParameterizedTypeReference<Map<String, Object>>() {}.getType(), "Line");
    }

    private static void assertFails(Object value, Type later, String... words) {
        assertThatIOException().isThrownBy(() -> lasting(value, later)).withMessageContainingAll(words);
    }
}
