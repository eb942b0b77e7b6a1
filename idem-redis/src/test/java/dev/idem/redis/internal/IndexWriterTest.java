package dev.idem.redis.internal;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.redis.internal.IndexCodec.Entry;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Label;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class IndexWriterTest {
    private final List<ScriptCall> sent = new ArrayList<>();
    private final List<CompletableFuture<List<Object>>> results = new ArrayList<>();
    private final IndexWriter writer = new IndexWriter(
            calls -> ScriptRunner.startEach(calls, call -> {
                sent.add(call);
                results.add(new CompletableFuture<>());
                return results.get(results.size() - 1);
            }),
            false,
            false,
            Duration.ofHours(1));

    @Test
    void callsThatAreInFlightTogetherNeverWriteOnePage() {
        enter(1);
        enter(2);

        assertThat(page(0).key).isNotEqualTo(page(1).key);
    }

    @Test
    void aPageIsWrittenAgainOnceItsCallHasEndedAndKeepsOnlyItsOpenEntries() {
        enter(1, 2);
        succeed(0);
        writer.end(Entry.of(claim(1)));

        enter(3);

        assertThat(page(1).key).isEqualTo(page(0).key);
        assertThat(IndexCodec.readPage(page(1).payload)).map(Entry::owner).containsExactly(2L, 3L);
    }

    @Test
    void aPageWhoseWriteMayStillArriveIsNeverWrittenAgain() {
        enter(1);
        results.get(0).completeExceptionally(new IOException());

        enter(2);

        assertThat(page(1).key).isNotEqualTo(page(0).key);
    }

    @Test
    void claimsThatStayOpenFillTheirPagesByHalf() {
        for (int i = 0; i < 1_000; i++) {
            enter(i);
            succeed(i);
        }

        assertThat(sent)
                .filteredOn(call -> call.commands().get(0).operation == RedisCommand.Operation.LIST_PAGES)
                .hasSize(20);
    }

    private void enter(long... owners) {
        List<Claim> claims =
                LongStream.of(owners).mapToObj(IndexWriterTest::claim).toList();
        writer.send(List.of(new ScriptCall(List.of(IndexWriter.Note.of(IndexCodec.Entry.ofEach(claims))))));
    }

    private void succeed(int call) {
        results.get(call).complete(Collections.nCopies(sent.get(call).commands().size(), ScriptCall.YES));
    }

    private RedisCommand page(int call) {
        List<RedisCommand> commands = sent.get(call).commands();
        return commands.get(commands.size() - 1);
    }

    private static Claim claim(long owner) {
        Label label = new Label("test", "pay", "", "");
        return new Claim(
                new Digest(0, owner), owner, Digest.NONE, Digest.NONE, false, false, new Claim.Times(1, 1, 1), label);
    }
}
