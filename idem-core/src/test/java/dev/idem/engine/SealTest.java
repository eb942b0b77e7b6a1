package dev.idem.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.IdemException;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Label;
import java.util.List;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.Size;

class SealTest {
    private final Seal seal = new Seal(List.of(new byte[32]));

    @Property(seed = "1", tries = 200)
    void aResultOpensWholeAndNotAfterAnyChange(
            @ForAll @Size(min = 1, max = 300) byte[] result, @ForAll long id, @ForAll int place) {
        byte[] sealed = seal.close(new Digest(1, id), result);

        assertThat(seal.open(claim(1, id), sealed)).isEqualTo(result);
        assertThatThrownBy(() -> seal.open(claim(2, id), sealed)).isInstanceOf(IdemException.Duplicate.class);
        sealed[1 + Math.floorMod(place, sealed.length - 1)] ^= 1;
        assertThatThrownBy(() -> seal.open(claim(1, id), sealed)).isInstanceOf(IdemException.Duplicate.class);
    }

    private static Claim claim(long high, long low) {
        return new Claim(
                new Digest(high, low),
                1,
                Digest.NONE,
                Digest.NONE,
                false,
                false,
                new Claim.Times(1, 1, 1),
                new Label("", "", "", ""));
    }
}
