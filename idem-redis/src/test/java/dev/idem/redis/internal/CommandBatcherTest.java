package dev.idem.redis.internal;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.RejectedExecutionException;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class CommandBatcherTest {
    private final List<List<RedisCommand>> sent = new ArrayList<>();
    private final List<CompletableFuture<List<Object>>> results = new ArrayList<>();
    private final CommandBatcher batcher = new CommandBatcher(CommandBatcher.MAX_BATCH, 1, Runnable::run, this::send);
    private final RedisCommand first = command(0);
    private final RedisCommand second = command(0);
    private final RedisCommand third = command(0);
    private boolean senderIsBroken;

    @Test
    void aLoneCommandIsSentAtOnce() {
        submit(first);

        assertThat(sent).containsExactly(List.of(first));
    }

    @Test
    void commandsThatFindNoRoomForACallGoTogetherAndGetTheirOwnReplies() {
        submit(first, second, third);
        assertThat(sent).hasSize(1);

        finish(0, "a");
        finish(1, "b", "c");

        assertThat(sent).containsExactly(List.of(first), List.of(second, third));
        assertThat(List.of(first, second, third))
                .map(command -> command.getNow("none"))
                .containsExactly("a", "b", "c");
    }

    @Test
    void aCommandThatIsCancelledWhileQueuedIsNeverSent() {
        submit(first, second, third);
        second.cancel(false);

        finish(0, "a");

        assertThat(sent).containsExactly(List.of(first), List.of(third));
    }

    @Test
    void aFailedCallFailsItsOwnCommandsAndNoLaterOnes() {
        batcher.submit(List.of(first, second));
        submit(third);

        results.get(0).completeExceptionally(new IllegalStateException());
        finish(1, "c");

        assertFailed(first, IllegalStateException.class);
        assertFailed(second, IllegalStateException.class);
        assertThat(third).isCompletedWithValue("c");
    }

    @Test
    void noCommandGetsAReplyIfOneIsMissing() {
        batcher.submit(List.of(first, second));

        finish(0, "whose?");

        assertFailed(first, IOException.class);
        assertFailed(second, IOException.class);
    }

    @Test
    void commandsThatTheScriptPutsOffGoFirstInTheNextCall() {
        RedisCommand fourth = command(0);
        batcher.submit(List.of(first, second, third));
        submit(fourth);

        finish(0, "a", ScriptCall.LATER, ScriptCall.LATER);

        assertThat(sent.get(1)).containsExactly(second, third, fourth);
        assertThat(first).isCompletedWithValue("a");
        assertThat(second).isNotDone();
    }

    @Test
    void commandsWhoseCallersHaveGivenUpLeaveTheQueueWhileACallHangs() {
        submit(first);
        List<RedisCommand> abandoned = commands(10_000);
        batcher.submit(abandoned);
        abandoned.forEach(command -> command.cancel(false));

        submit(second);

        assertThat(second).isNotDone();
    }

    @Test
    void aBatchEndsAt1024Commands() {
        batcher.submit(commands(1030));
        finish(0);

        assertThat(sent).map(List::size).containsExactly(1024, 6);
    }

    @Test
    void aBatchEndsWithTheCommandThatFillsAMebibyte() {
        batcher.submit(List.of(command(600_000), command(600_000), first));
        finish(0);

        assertThat(sent).map(List::size).containsExactly(2, 1);
    }

    @Test
    void aFullQueueRefusesNewCommandsUntilThereIsRoom() {
        submit(first);
        batcher.submit(commands(10_000));

        submit(second);
        finish(0, "a");
        submit(third);

        assertFailed(second, RejectedExecutionException.class);
        assertThat(third).isNotDone();
    }

    @Test
    void onAClusterEachCommandIsACallAndAtMost256AreInFlight() {
        new CommandBatcher(1, 256, Runnable::run, this::send).submit(commands(300));
        assertThat(sent).hasSize(256);

        finish(100, "a");

        assertThat(sent).hasSize(257).allMatch(batch -> batch.size() == 1);
    }

    @Test
    void onAClusterNoFurtherCallIsSentWhile16MebibytesAreInFlight() {
        new CommandBatcher(1, 256, Runnable::run, this::send)
                .submit(Stream.generate(() -> command(1 << 20)).limit(20).toList());
        assertThat(sent).hasSize(16);

        finish(3, "a");

        assertThat(sent).hasSize(17);
    }

    @Test
    void aSenderThatThrowsFailsALongQueueWithoutOverflowingTheStack() {
        senderIsBroken = true;
        List<RedisCommand> commands = commands(50_000);

        new CommandBatcher(1, 256, Runnable::run, this::send).submit(commands);

        assertThat(commands).allMatch(CompletableFuture::isCompletedExceptionally);
    }

    @Test
    void noCommandWaitsForTheReplyToAnother() {
        CommandBatcher pipelining = new CommandBatcher(CommandBatcher.MAX_BATCH, 256, Runnable::run, this::send);

        Stream.of(first, second, third).forEach(command -> pipelining.submit(List.of(command)));
        finish(2, "c");

        assertThat(sent).containsExactly(List.of(first), List.of(second), List.of(third));
        assertThat(third).isCompletedWithValue("c");
        assertThat(first).isNotDone();
    }

    @Test
    void whatIsQueuedBeforeTheSendingThreadGetsToItIsOneBatch() {
        List<Runnable> flushes = new ArrayList<>();
        CommandBatcher busy = new CommandBatcher(CommandBatcher.MAX_BATCH, 256, flushes::add, this::send);

        busy.submit(List.of(first));
        busy.submit(List.of(second));
        flushes.remove(0).run();
        busy.submit(List.of(third));
        flushes.remove(0).run();

        assertThat(flushes).isEmpty();
        assertThat(sent).containsExactly(List.of(first, second), List.of(third));
    }

    @Test
    void anEventLoopSendsWhatTheFirstCallersHaveQueuedBeforeItWakesTheRest() {
        List<Runnable> flushes = new ArrayList<>();
        CommandBatcher.SendingThread eventLoop = new CommandBatcher.SendingThread() {
            @Override
            public void execute(Runnable flush) {
                flushes.add(flush);
            }

            @Override
            public boolean isCurrentEventLoop() {
                return true;
            }
        };
        CommandBatcher busy = new CommandBatcher(CommandBatcher.MAX_BATCH, 256, eventLoop, this::send);
        busy.submit(List.of(first, second));
        flushes.remove(0).run();
        CompletableFuture<?> unused = first.thenRun(() -> busy.submit(commands(100)));
        CompletableFuture<Integer> callsSentOnWaking = second.thenApply(reply -> sent.size());

        finish(0, "a", "b");

        assertThat(callsSentOnWaking).isCompletedWithValue(2);
    }

    @Test
    void commandsFailAtOnceIfTheSendingThreadHasStopped() {
        CommandBatcher.SendingThread stopped = flush -> {
            throw new RejectedExecutionException();
        };
        CommandBatcher closed = new CommandBatcher(1, 1, stopped, this::send);

        closed.submit(List.of(first, second));
        closed.submit(List.of(third));

        Stream.of(first, second, third).forEach(command -> assertFailed(command, RejectedExecutionException.class));
        assertThat(sent).isEmpty();
    }

    private List<CompletableFuture<List<Object>>> send(List<ScriptCall> calls) {
        return ScriptRunner.startEach(calls, call -> {
            if (senderIsBroken) {
                throw new IllegalStateException();
            }
            CompletableFuture<List<Object>> result = new CompletableFuture<>();
            sent.add(call.commands());
            results.add(result);
            return result;
        });
    }

    private void submit(RedisCommand... oneByOne) {
        for (RedisCommand command : oneByOne) {
            batcher.submit(List.of(command));
        }
    }

    private void finish(int call, Object... replies) {
        results.get(call).complete(List.of(replies));
    }

    private static void assertFailed(RedisCommand command, Class<? extends Throwable> cause) {
        assertThat(command)
                .failsWithin(Duration.ZERO)
                .withThrowableOfType(ExecutionException.class)
                .withCauseInstanceOf(cause);
    }

    private static List<RedisCommand> commands(int count) {
        return Stream.generate(() -> command(0)).limit(count).toList();
    }

    private static RedisCommand command(int payloadBytes) {
        return new RedisCommand(RedisCommand.Operation.COMPLETE, new byte[1], new byte[payloadBytes], 1);
    }
}
