package dev.idem.redis.internal;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RedisErrorsTest {

    @ParameterizedTest
    @ValueSource(
            strings = {
                "NOPERM this user has no permissions to run the 'evalsha' command",
                "ERR unknown command 'EVALSHA'",
                "MOVED 3999 127.0.0.1:6381",
                "CROSSSLOT Keys in request don't hash to the same slot",
                "Redis refused: READONLY You can't write against a read only replica.",
                "Redis refused: ERR The user executing the script can't run this command or subcommand"
            })
    void anErrorThatWillNotPassIsARefusal(String reply) {
        assertThat(RedisErrors.isRefusal(wrapped(reply))).isTrue();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "Connection refused",
                "LOADING Redis is loading the dataset in memory",
                "CLUSTERDOWN The cluster is down",
                "ERR max number of clients reached",
                "ERR Connection refused",
                "ERR Connection timed out",
                "Redis refused: OOM command not allowed when used memory > 'maxmemory'.",
                "Redis refused: NOREPLICAS Not enough good replicas to write."
            })
    void anOutageIsNoRefusal(String reply) {
        assertThat(RedisErrors.isRefusal(wrapped(reply))).isFalse();
    }

    @Test
    void theTextOfAnErrorIsTheServersOwnOrElseTheNameOfTheException() {
        assertThat(RedisErrors.textOf(wrapped("NOPERM no. channel: [id: 0x1] command: (EVAL)")))
                .isEqualTo("NOPERM no");
        assertThat(RedisErrors.textOf(new TimeoutException())).endsWith("TimeoutException");
    }

    private static Throwable wrapped(String reply) {
        return new CompletionException("Failed", new IllegalStateException(reply));
    }
}
