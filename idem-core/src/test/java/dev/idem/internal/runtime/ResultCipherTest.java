package dev.idem.internal.runtime;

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

class ResultCipherTest {
    private final ResultCipher cipher = new ResultCipher(List.of(new byte[32]));

    @Property(seed = "1", tries = 200)
    void aResultDecryptsWholeAndNotAfterAnyChange(
            @ForAll @Size(min = 1, max = 300) byte[] result, @ForAll long id, @ForAll int place) {
        byte[] encrypted = cipher.encrypt(new Digest(1, id), result);

        assertThat(cipher.decrypt(claim(1, id), encrypted)).isEqualTo(result);
        assertThatThrownBy(() -> cipher.decrypt(claim(2, id), encrypted)).isInstanceOf(IdemException.Duplicate.class);
        encrypted[1 + Math.floorMod(place, encrypted.length - 1)] ^= 1;
        assertThatThrownBy(() -> cipher.decrypt(claim(1, id), encrypted)).isInstanceOf(IdemException.Duplicate.class);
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
