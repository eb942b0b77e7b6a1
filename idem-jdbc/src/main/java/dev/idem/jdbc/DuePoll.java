package dev.idem.jdbc;

import static dev.idem.jdbc.internal.WorkStatements.LIST;

import dev.idem.jdbc.internal.WorkSql;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Finds the queues of {@code idem_work} that have a row that is due, with one query.
 *
 * <p>Design note. While any old transaction is open, the database keeps each removed row in the index, and a search from the start of
 * a queue would read them all. So each poll leaves a mark, before which it saw no row, and the next begins there. A row can still
 * appear behind the mark, if its transaction commits long after it was written, or if the database's clock is set back. Some polls
 * therefore begin at the start. Polls may overlap, since the mark of either is a good one.
 */
final class DuePoll {

    /** A mark stays this far behind the clock, so that the next poll finds the rows of any transaction that is shorter. */
    private static final long MARGIN_MILLIS = 10_000;

    /** One in so many polls begins at the start. So a row behind the mark waits for two leases, or a minute, at most. */
    private static final int POLLS_FROM_ONE_START = 20;

    private static final Mark START = new Mark(0, 0);

    /** @param polls how many have been made since the last one from the start, with that one */
    private record Mark(long dueAt, int polls) {}

    private final WorkTable table;
    private final Map<Long, Mark> marks = new ConcurrentHashMap<>();

    DuePoll(WorkTable table) {
        this.table = table;
    }

    /** Returns those of the queues that have a row that is due, each with the time of its first. */
    Map<Long, Long> firstDue(List<Long> queues) {
        Mark from = commonMarkOf(queues);
        Map<Long, Long> found = new HashMap<>();
        table.list(WorkSql.FIRST_DUE, Map.of(LIST, queues, "from", from.dueAt)::get, (row, n) -> {
            for (int i = 0; i < queues.size(); i++) {
                long mark = row.getLong(1) - MARGIN_MILLIS;
                long first = row.getLong(i + 2);
                if (!row.wasNull()) {
                    found.put(queues.get(i), first);
                    mark = Math.min(mark, first);
                }
                marks.put(queues.get(i), new Mark(mark, from.polls + 1));
            }
            return n;
        });
        return found;
    }

    private Mark commonMarkOf(List<Long> queues) {
        Mark common = queues.stream()
                .map(queue -> marks.getOrDefault(queue, START))
                .reduce((one, other) -> new Mark(Math.min(one.dueAt, other.dueAt), Math.max(one.polls, other.polls)))
                .orElseThrow();
        return common.polls < POLLS_FROM_ONE_START ? common : START;
    }
}
