package dev.idem.it.campaign;

import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntConsumer;
import java.util.function.IntUnaryOperator;
import java.util.stream.Stream;

/** The clients of a campaign. They send numbered operations while faults strike, and remember what they were told. */
final class Clients {

    static final String IN_DOUBT = "409 outcome-unknown";
    static final String DUPLICATE = "409 duplicate";

    private static final int COUNT = 16;
    private static final int MAX_TRIES = 400;

    private final IntUnaryOperator portOfTurn;
    private final Map<Integer, Set<String>> successes = new ConcurrentHashMap<>();
    private final Map<Integer, String> lastOutcomes = new ConcurrentHashMap<>();

    /** The function gives the port for each number, and should alternate between the instances. */
    Clients(IntUnaryOperator portOfTurn) {
        this.portOfTurn = portOfTurn;
    }

    /** Has each operation sent by some client, and the faults struck at even distances between them. */
    static void run(int operations, IntConsumer send, int faults, IntConsumer strike) throws Exception {
        AtomicInteger started = new AtomicInteger();
        AtomicInteger allowed = new AtomicInteger();
        Runnable client = () -> {
            for (int i = started.getAndIncrement(); i < operations; i = started.getAndIncrement()) {
                int index = i;
                Machine.until("the next fault", () -> index < allowed.get());
                send.accept(i);
            }
        };
        ExecutorService pool = Executors.newFixedThreadPool(COUNT);
        try {
            List<Future<?>> clients = Stream.<Future<?>>generate(() -> pool.submit(client))
                    .limit(COUNT)
                    .toList();
            for (int fault = 0; fault < faults; fault++) {
                // Each fault has one share of the work, and strikes a quarter into it, when all clients are busy.
                int share = operations / faults;
                allowed.set((fault + 1) * share);
                int strikeAt = fault * share + share / 4;
                Machine.until("the clients", () -> started.get() >= strikeAt + COUNT);
                strike.accept(fault);
            }
            allowed.set(operations);
            for (Future<?> each : clients) {
                each.get(30, TimeUnit.MINUTES);
            }
        } finally {
            pool.shutdownNow();
        }
    }

    static void runWithoutFaults(int operations, IntConsumer send) throws Exception {
        run(operations, send, 0, fault -> {});
    }

    void sendOnce(int index, Http request) {
        ask(index, request, index).join();
    }

    void sendUntilAnswered(int index, Http request) {
        for (int attempt = 0; attempt < MAX_TRIES; attempt++) {
            // One in ten is a double click, which goes to both instances.
            CompletableFuture<Boolean> twin = index % 10 == 0 && attempt == 0 ? ask(index, request, index + 1) : null;
            boolean answered = ask(index, request, index + attempt).join();
            if (twin != null) {
                twin.join();
            }
            if (answered) {
                return;
            }
            // The back-off of a real client, which is part of the load.
            Machine.sleep(Math.min(attempt * 20L, 200));
        }
        throw new AssertionError("Operation " + index + " got no answer; the last was " + lastOutcome(index));
    }

    /** Returns the different bodies of an operation's successful responses. */
    Set<String> successes(int index) {
        return successes.getOrDefault(index, Set.of());
    }

    String lastOutcome(int index) {
        return lastOutcomes.get(index);
    }

    private CompletableFuture<Boolean> ask(int index, Http request, int turn) {
        return request.at(portOfTurn.applyAsInt(turn))
                .with(copy -> copy.timeout(Duration.ofSeconds(1)))
                .start()
                .handle((reply, failure) -> {
                    String outcome = reply == null ? "no response" : reply.outcome();
                    lastOutcomes.put(index, outcome);
                    if (outcome.startsWith("200")) {
                        successes
                                .computeIfAbsent(index, unused -> ConcurrentHashMap.newKeySet())
                                .add(reply.body());
                    }
                    return outcome.startsWith("200") || outcome.equals(IN_DOUBT) || outcome.equals(DUPLICATE);
                });
    }
}
