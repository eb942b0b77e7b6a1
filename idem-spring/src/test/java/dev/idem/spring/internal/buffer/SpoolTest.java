package dev.idem.spring.internal.buffer;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.IdemException;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.channels.ClosedChannelException;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.Size;

class SpoolTest {
    private static final int KIB = 1024;
    private static final int UNDECLARED = -1;

    /** Bodies stay in memory up to an eighth of this. */
    private final BufferLimits limits = BufferLimits.of(256L * KIB, 512 * KIB, 400 * KIB);

    private final Buffers buffers = new Buffers(limits, Runnable::run);

    @Property(seed = "4", tries = 200)
    void aBodyKeepsItsBytesHoweverItIsCutUpAndWhateverLengthWasDeclared(
            @ForAll @Size(max = 8) List<@IntRange(max = 20 * KIB) Integer> pieces,
            @ForAll @IntRange(min = UNDECLARED, max = 100 * KIB) int declared)
            throws IOException {
        ByteArrayOutputStream whole = new ByteArrayOutputStream();
        try (Buffers request = new Buffers(limits, Runnable::run)) {
            Spool written = request.spool();
            for (int size : pieces) {
                byte[] piece = new byte[size];
                new Random(size).nextBytes(piece);
                whole.write(piece);
                written.append(piece, 0, size);
            }
            Spool read = request.spool();
            read.appendAll(written.open(), declared);

            assertThat(Arrays.equals(read.toArray(), whole.toByteArray())).isTrue();
        }
        assertThat(limits.memory().used() + limits.disk().used()).isZero();
    }

    @Example
    void aSmallBodyDrawsOnNoBudgetAndIsNotCopied() throws IOException {
        Spool spool = buffers.spool();

        spool.appendAll(bytes(Spool.SMALL), Spool.SMALL);

        assertThat(limits.memory().used() + limits.disk().used()).isZero();
        assertThat(spool.toArray()).hasSize(Spool.SMALL).isSameAs(spool.toArray());
    }

    @Example
    void aBodyMayReachItsLimitAndIsReadNoFurtherThanOneBytePastIt() throws IOException {
        for (int declared : new int[] {UNDECLARED, 0, 15, 16}) {
            buffers.spool(16).appendAll(bytes(16), declared);
            ByteArrayInputStream longer = bytes(1000);

            assertThatThrownBy(() -> buffers.spool(16).appendAll(longer, declared))
                    .isInstanceOf(IdemException.TooLarge.class)
                    .hasMessageContaining("idem.max-body-size");
            assertThat(longer.available()).isEqualTo(1000 - 17);
        }
    }

    @Example
    void aFullDiskRefusesABodyUntilAnotherRequestHasEnded() throws IOException {
        Buffers other = new Buffers(limits, Runnable::run);
        Spool ofOther = other.spool();
        ofOther.appendAll(bytes(300 * KIB), UNDECLARED);
        Spool spool = buffers.spool();

        assertThatThrownBy(() -> spool.reserve(300 * KIB))
                .isInstanceOf(IdemException.StoreUnavailable.class)
                .hasMessageContaining("idem.buffers.max-disk");
        other.close();
        spool.appendAll(bytes(300 * KIB), UNDECLARED);

        assertThat(spool.size()).isEqualTo(300 * KIB);
        assertThatThrownBy(() -> ofOther.open().read()).isInstanceOf(ClosedChannelException.class);
        buffers.close();
    }

    @Example
    void requestsLeaveAQuarterOfTheDiskToResponses() throws IOException {
        buffers.spool().appendAll(bytes(300 * KIB), UNDECLARED);

        assertThatThrownBy(() -> buffers.spool().reserve(100 * KIB)).isInstanceOf(IdemException.StoreUnavailable.class);
        buffers.responseSpool().reserve(150 * KIB);
        buffers.close();
    }

    @Example
    void aThreadThatHasBeenInterruptedCanUseAFileAndStaysInterrupted() throws IOException {
        Spool spool = buffers.spool();
        Thread.currentThread().interrupt();
        try (buffers) {
            spool.appendAll(bytes(300 * KIB), UNDECLARED);
            assertThat(spool.toArray()).hasSize(300 * KIB);
        } finally {
            assertThat(Thread.interrupted()).isTrue();
        }
    }

    @Example
    void aRequestThatHasEndedTakesNothingMore() {
        buffers.close();

        assertThatThrownBy(() -> buffers.spool().reserve(100 * KIB)).isInstanceOf(IdemException.class);
        assertThatThrownBy(() -> buffers.await(buffers.memory(), KIB)).isInstanceOf(IdemException.class);
        assertThat(limits.memory().used() + limits.disk().used()).isZero();
    }

    @Example
    void workThatCanNeverHaveItsMemoryIsTooLarge() {
        assertThatThrownBy(() -> buffers.await(buffers.memory(), 257 * KIB))
                .isInstanceOf(IdemException.TooLarge.class)
                .hasMessageContaining("idem.buffers.max-memory");
    }

    private static ByteArrayInputStream bytes(int count) {
        return new ByteArrayInputStream(new byte[count]);
    }
}
