package dev.idem.store;

/**
 * The unfinished work of one name.
 *
 * @param pending how much of it is running or waits to be run
 * @param parked how much of it waits for an operator
 * @param oldestMillis the age of the oldest of either
 */
public record Tally(String name, long pending, long parked, long oldestMillis) {

    public Tally plus(Tally other) {
        return new Tally(
                name, pending + other.pending, parked + other.parked, Math.max(oldestMillis, other.oldestMillis));
    }
}
