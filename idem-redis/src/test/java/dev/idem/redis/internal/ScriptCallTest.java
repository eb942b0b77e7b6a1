package dev.idem.redis.internal;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.IdemException;
import dev.idem.redis.internal.RedisCommand.Operation;
import java.util.List;
import java.util.concurrent.CompletionException;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class ScriptCallTest {

    @Test
    void aCallSendsKeysThenPayloadsThenThePlanThenEachExpiryOnce() {
        ScriptCall call = new ScriptCall(List.of(
                new RedisCommand(Operation.CLAIM, bytes("k1"), bytes("p1"), 500),
                new RedisCommand(Operation.RELEASE, bytes("k2"), bytes("p2"), RedisCommand.NO_EXPIRY),
                new RedisCommand(Operation.COMPLETE, bytes("k3"), bytes("p3"), 500)));

        assertThat(Stream.of(call.keysAndArguments()).map(argument -> new String(argument, UTF_8)))
                .containsExactly("k1", "k2", "k3", "p1", "p2", "p3", "\1\0\0" + "\3\0\1" + "\2\0\0", "500", "");
    }

    @Test
    void aBatchMayHaveMoreExpiriesThanOneByteCounts() {
        ScriptCall call = new ScriptCall(LongStream.range(0, 300)
                .mapToObj(expiry -> new RedisCommand(Operation.CLAIM, bytes("k"), bytes("p"), expiry))
                .toList());

        assertThat(call.arguments()[300]).endsWith(299 / 256, 299 % 256);
        assertThat(call.arguments()[301 + 299]).isEqualTo(bytes("299"));
    }

    @ParameterizedTest
    @EnumSource
    void anOperationIsSentWithTheCodeThatTheScriptGivesItsName(Operation operation) {
        RedisCommand command = new RedisCommand(operation, bytes("k"), bytes("p"), 1);
        int code = ScriptConstants.number(operation.name());
        assertThat(new ScriptCall(List.of(command)).arguments()[1]).startsWith(code);

        command.probeReplicas = true;
        assertThat(new ScriptCall(List.of(command)).arguments()[1])
                .startsWith(code + ScriptConstants.number("PROBE_REPLICAS"));
    }

    @Test
    void javaAndTheScriptAgreeOnTheReplies() {
        assertThat(ScriptCall.NO).isEqualTo(ScriptConstants.number("NO"));
        assertThat(ScriptCall.LATER).isEqualTo(ScriptConstants.number("LATER"));
        assertThat(ScriptCall.YES).isEqualTo(ScriptConstants.number("YES"));
        assertThat(ScriptCall.YES_BUT_NO_INFO).isEqualTo(ScriptConstants.number("YES_BUT_NO_INFO"));
    }

    @Test
    void theSourceIsSentWithoutCommentsOrIndentation() {
        assertThat(Script.WITH_JOURNALS.source).doesNotContain("--", "\n ").endsWith("return replies\n");
    }

    @ParameterizedTest
    @EnumSource
    void aCallCarriesTheCodeForJournalsOnlyIfItNeedsIt(Operation operation) {
        Script script =
                new ScriptCall(List.of(RedisCommand.harmless(), RedisCommand.on(operation, bytes("k")))).script();

        assertThat(script.source).containsPattern("code == " + operation + " ");
        assertThat(script.equals(Script.RECORDS))
                .isEqualTo(Script.RECORDS.source.contains("code == " + operation + " "));
    }

    @Test
    void anErrorReplyThrowsWithTheServersMessage() {
        assertThatThrownBy(() -> ScriptCall.requireNoError(bytes("!OOM command not allowed")))
                .isInstanceOf(IdemException.StoreUnavailable.class)
                .hasMessageStartingWith("Redis refused: OOM command not allowed.");
    }

    @Test
    void numbersRecordsAndEmptyValuesAreNoErrors() {
        assertThat(List.of(0L, bytes("\1D!"), bytes("")))
                .allSatisfy(
                        reply -> assertThat(ScriptCall.requireNoError(reply)).isSameAs(reply));
    }

    @Test
    void onlyAnErrorReplyCanSayThatTheServerIsAReplica() {
        assertThat(ScriptCall.isReadOnlyError(bytes("!READONLY You can't write")))
                .isTrue();
        assertThat(List.of(1L, bytes("!OOM"), bytes("\1D a result that says READONLY")))
                .noneMatch(ScriptCall::isReadOnlyError);
    }

    @Test
    void aForgottenScriptIsRecognisedHoweverTheClientWrapsTheError() {
        Throwable wrapped = new CompletionException("Failed", new IllegalStateException("NOSCRIPT No matching script"));

        assertThat(ScriptCall.isNoScript(wrapped)).isTrue();
        assertThat(ScriptCall.isNoScript(new IllegalStateException())).isFalse();
    }

    private static byte[] bytes(String text) {
        return text.getBytes(UTF_8);
    }
}
