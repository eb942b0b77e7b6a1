package dev.idem.rpc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.awaitility.Awaitility.await;

import com.google.protobuf.StringValue;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.StreamObserver;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.interceptor.TransactionAspectSupport;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;

/** What the methods under test do. A call names its steps, and each call's id has its own events, rows and gate. */
public class Work {

    static final Metadata.Key<String> REASON = Metadata.Key.of("reason", Metadata.ASCII_STRING_MARSHALLER);
    static final Metadata.Key<byte[]> DETAILS = Metadata.Key.of("details-bin", Metadata.BINARY_BYTE_MARSHALLER);

    /** The application's exception handler answers this with FAILED_PRECONDITION. */
    static class SoldOut extends RuntimeException {}

    static class Declined extends StatusRuntimeException {
        Declined(Metadata trailers) {
            super(Status.FAILED_PRECONDITION.withDescription("declined"), trailers);
        }
    }

    private final JdbcTemplate database;
    private final TransactionTemplate transactions;
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final Map<String, List<String>> events = new ConcurrentHashMap<>();
    private final Map<String, Runnable> actions = new ConcurrentHashMap<>();
    private final Map<String, CountDownLatch> gates = new ConcurrentHashMap<>();

    Work(JdbcTemplate database, TransactionTemplate transactions) {
        this.database = database;
        this.transactions = transactions;
    }

    public List<String> events(String id) {
        return events.computeIfAbsent(id, unused -> new CopyOnWriteArrayList<>());
    }

    public int count(String id, String event) {
        return Collections.frequency(List.copyOf(events(id)), event);
    }

    public int runs(String id) {
        return count(id, "begin");
    }

    public int rows(String id) {
        return database.queryForObject("select count(*) from effects where id = ?", Integer.class, id);
    }

    public void awaitEvent(String id, String event, int times) {
        await().pollInterval(Duration.ofMillis(5))
                .atMost(Duration.ofSeconds(40))
                .until(() -> count(id, event) >= times);
    }

    /** Runs an action while a gRPC server is serving a call of this caller's. */
    public void withinCallOf(String caller, Runnable action) {
        String id = UUID.randomUUID().toString();
        actions.put(id, action);
        Shop.ON_REDIS.client().as(caller).call("PlainUnguarded", id, "act respond");
    }

    public void release(String id) {
        gate(id).countDown();
    }

    /** An annotation's content calls this, which counts the repeats that never reach the method. */
    public String arrive(String id) {
        events(id).add("arrive");
        return id;
    }

    public String run(String id, String steps) {
        run(id, steps, null);
        return "receipt " + runs(id);
    }

    void run(String id, String steps, StreamObserver<StringValue> observer) {
        events(id).add("begin");
        run(id, List.of(steps.split(" ")), observer);
    }

    private void run(String id, List<String> steps, StreamObserver<StringValue> observer) {
        for (int i = 0; i < steps.size(); i++) {
            List<String> remaining = steps.subList(i + 1, steps.size());
            Runnable rest = () -> run(id, remaining, observer);
            events(id).add(steps.get(i));
            switch (steps.get(i)) {
                case "later" ->
                    threads.execute(() -> {
                        try {
                            rest.run();
                        } finally {
                            events(id).add("ended");
                        }
                    });
                case "meanwhile" ->
                    CompletableFuture.runAsync(() -> step(id, "respond", observer), threads)
                            .join();
                case "inTransaction" -> transactions.executeWithoutResult(status -> rest.run());
                case "afterCommit" ->
                    TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                        @Override
                        public void afterCommit() {
                            rest.run();
                        }
                    });
                default -> step(id, steps.get(i), observer);
            }
            if (Set.of("later", "inTransaction", "afterCommit").contains(steps.get(i))) {
                return;
            }
        }
    }

    private void step(String id, String step, StreamObserver<StringValue> observer) {
        switch (step) {
            case "write" -> database.update("insert into effects values (?)", id);
            case "respond" -> {
                observer.onNext(StringValue.of("receipt " + runs(id)));
                observer.onCompleted();
            }
            case "complete" -> observer.onCompleted();
            case "act" -> actions.get(id).run();
            case "hold" -> hold(id);
            case "throw" -> throw new IllegalStateException("broken");
            case "throwSoldOut" -> throw new SoldOut();
            case "soldOut" -> observer.onError(new SoldOut());
            case "decline" -> {
                Metadata trailers = new Metadata();
                trailers.put(REASON, "expired");
                trailers.put(DETAILS, new byte[] {0, -1});
                observer.onError(new Declined(trailers));
            }
            case "passOn" ->
                observer.onError(catchThrowable(
                        () -> Shop.ON_DATABASE.client().call("PlainUnguarded", id + " downstream", "NOT_FOUND")));
            case "rollback" ->
                TransactionAspectSupport.currentTransactionStatus().setRollbackOnly();
            case "failCommit" -> failCommit();
            case "failFirstCommit" -> {
                if (runs(id) == 1) {
                    failCommit();
                }
            }
            case "watchCancel" ->
                ((ServerCallStreamObserver<?>) observer)
                        .setOnCancelHandler(() -> events(id).add("cancelled"));
            default ->
                observer.onError(Status.Code.valueOf(step)
                        .toStatus()
                        .withDescription("no")
                        .asRuntimeException());
        }
    }

    private static void failCommit() {
        TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
            @Override
            public void beforeCommit(boolean readOnly) {
                throw new IllegalStateException("The commit fails");
            }
        });
    }

    private void hold(String id) {
        try {
            assertThat(gate(id).await(50, TimeUnit.SECONDS)).isTrue();
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    private CountDownLatch gate(String id) {
        return gates.computeIfAbsent(id, unused -> new CountDownLatch(1));
    }
}
