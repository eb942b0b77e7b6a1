package dev.idem.spring.internal.value.stored;

/** Classes of {@code LastingChangesTest}, as they are after a move to another package. */
public final class Moved {

    public sealed interface Means {}

    public record Card(String number) implements Means {}

    public record Voucher(String number) implements Means {}

    public sealed interface Event {}

    public interface Order {
        record Created(long id) implements Event {}
    }

    public interface Refund {
        record Created(long id) implements Event {}
    }

    public static class Outcome {}

    public static class Declined extends Outcome {}

    private Moved() {}
}
