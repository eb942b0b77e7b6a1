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
    private final CommandBatcher batcher = new CommandBatcher(false, this::send);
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
    void commandsThatArriveDuringACallGoTogetherAndGetTheirOwnReplies() {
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
    void theNextCallIsSentBeforeTheCallersOfTheLastAreWoken() {
        submit(first, second);
        CompletableFuture<Integer> callsSentOnWaking = first.thenApply(reply -> sent.size());

        finish(0, "a");

        assertThat(callsSentOnWaking).isCompletedWithValue(2);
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
        batcher.submit(List.of(first, second), false);
        submit(third);

        results.get(0).completeExceptionally(new IllegalStateException());
        finish(1, "c");

        assertFailed(first, IllegalStateException.class);
        assertFailed(second, IllegalStateException.class);
        assertThat(third).isCompletedWithValue("c");
    }

    @Test
    void noCommandGetsAReplyIfOneIsMissing() {
        batcher.submit(List.of(first, second), false);

        finish(0, "whose?");

        assertFailed(first, IOException.class);
        assertFailed(second, IOException.class);
    }

    @Test
    void commandsThatTheScriptPutsOffGoFirstInTheNextCall() {
        RedisCommand fourth = command(0);
        batcher.submit(List.of(first, second, third), false);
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
        batcher.submit(abandoned, false);
        abandoned.forEach(command -> command.cancel(false));

        submit(second);

        assertThat(second).isNotDone();
    }

    @Test
    void aBatchEndsAt1024Commands() {
        batcher.submit(commands(1030), false);
        finish(0);

        assertThat(sent).map(List::size).containsExactly(1024, 6);
    }

    @Test
    void aBatchEndsWithTheCommandThatFillsAMebibyte() {
        batcher.submit(List.of(command(600_000), command(600_000), first), false);
        finish(0);

        assertThat(sent).map(List::size).containsExactly(2, 1);
    }

    @Test
    void aFullQueueRefusesNewCommandsUntilThereIsRoom() {
        submit(first);
        batcher.submit(commands(10_000), false);

        submit(second);
        finish(0, "a");
        submit(third);

        assertFailed(second, RejectedExecutionException.class);
        assertThat(third).isNotDone();
    }

    @Test
    void onAClusterEachCommandIsACallAndAtMost256AreInFlight() {
        new CommandBatcher(true, this::send).submit(commands(300), false);
        assertThat(sent).hasSize(256);

        finish(100, "a");

        assertThat(sent).hasSize(257).allMatch(batch -> batch.size() == 1);
    }

    @Test
    void onAClusterNoFurtherCallIsSentWhile16MebibytesAreInFlight() {
        new CommandBatcher(true, this::send)
                .submit(Stream.generate(() -> command(1 << 20)).limit(20).toList(), false);
        assertThat(sent).hasSize(16);

        finish(3, "a");

        assertThat(sent).hasSize(17);
    }

    @Test
    void aSenderThatThrowsFailsALongQueueWithoutOverflowingTheStack() {
        senderIsBroken = true;
        List<RedisCommand> commands = commands(50_000);

        new CommandBatcher(true, this::send).submit(commands, false);

        assertThat(commands).allMatch(CompletableFuture::isCompletedExceptionally);
    }

    @Test
    void aCallerThatWillFlushGathersTheCommandsOfOthers() {
        batcher.submit(List.of(first), true);
        batcher.submit(List.of(second), true);
        assertThat(sent).isEmpty();

        batcher.flushIfIdle(first);
        batcher.flushIfIdle(second);

        assertThat(sent).containsExactly(List.of(first, second));
    }

    @Test
    void aFinishedCallLeavesTheQueueToItsFirstCallerUntilThatHandsOff() {
        submit(first);
        batcher.submit(List.of(second), true);
        submit(third);

        finish(0, "a");
        assertThat(sent).hasSize(1);

        batcher.handOff(second);
        assertThat(sent).containsExactly(List.of(first), List.of(second, third));
    }

    @Test
    void aCommandThatIsHandedOffDuringACallIsSentWhenThatFinishes() {
        submit(first);
        batcher.submit(List.of(second), true);
        batcher.handOff(second);
        assertThat(sent).hasSize(1);

        finish(0, "a");

        assertThat(sent).containsExactly(List.of(first), List.of(second));
    }

    @Test
    void aCallerThatSpinsInVainStillGetsItsCommandSent() {
        submit(first);
        batcher.submit(List.of(second), true);

        new AdaptiveSpinWait().spin(second, batcher);
        finish(0, "a");

        assertThat(sent).containsExactly(List.of(first), List.of(second));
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
            batcher.submit(List.of(command), false);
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
