package dev.idem.internal.runtime;

import static dev.idem.SetupException.Kind.INVALID_SETTING;

import dev.idem.IdemException;
import dev.idem.SetupException;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.security.SecureRandom;
import java.util.List;
import javax.crypto.Cipher;
import javax.crypto.Mac;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.SecretKeySpec;
import org.jspecify.annotations.Nullable;

/** Encrypts results with AES-GCM under the first key, and reads those under any. Without keys it changes nothing. */
public final class ResultCipher {
    private static final Logger LOG = System.getLogger(ResultCipher.class.getName());
    private static final SecureRandom RANDOM = new SecureRandom();
    private static final byte ENCRYPTED = 'X';
    private static final int NONCE = 12;
    private static final int TAG_BITS = 128;
    private static final int KEY_BYTES = 32;

    private final List<SecretKeySpec> keys;

    public ResultCipher(List<byte[]> keys) {
        if (keys.stream().anyMatch(key -> key.length != KEY_BYTES)) {
            throw new SetupException(
                    INVALID_SETTING,
                    "An encryption key is not " + KEY_BYTES + " bytes long.",
                    "Make one with: openssl rand -base64 32");
        }
        this.keys =
                keys.stream().map(key -> new SecretKeySpec(key, "HmacSHA256")).toList();
    }

    public byte[] encrypt(Digest id, byte[] result) {
        if (keys.isEmpty()) {
            return result;
        }
        byte[] nonce = new byte[NONCE];
        RANDOM.nextBytes(nonce);
        ByteBuffer encrypted = ByteBuffer.allocate(1 + NONCE + result.length + TAG_BITS / 8)
                .put(ENCRYPTED)
                .put(nonce);
        try {
            cipher(Cipher.ENCRYPT_MODE, keys.get(0), id, encrypted.array()).doFinal(ByteBuffer.wrap(result), encrypted);
            return encrypted.array();
        } catch (GeneralSecurityException e) {
            LOG.log(Level.ERROR, "A result cannot be encrypted, so it is not stored", e);
            return new byte[0];
        }
    }

    /** Refuses the repeat as a duplicate if no key fits. A result that was stored unencrypted is returned as it is. */
    public byte[] decrypt(Claim claim, byte[] stored) {
        byte[] plain = decryptOrNull(claim.id(), stored);
        if (plain == null) {
            LOG.log(Level.WARNING, () -> "No encryption key can decrypt the result of " + claim.label());
            throw new IdemException.Duplicate(claim.label().operation());
        }
        return plain;
    }

    /** The same for bytes that work depends on, so that a failure must be an error. */
    public byte[] encryptOrThrow(Digest id, byte[] plain) {
        byte[] stored = encrypt(id, plain);
        if (stored.length == 0) {
            throw new IllegalStateException("The encryption has failed, and the log says why");
        }
        return stored;
    }

    /** Throws an {@link IllegalArgumentException} if no key fits. */
    public byte[] decryptOrThrow(Digest id, byte[] stored) {
        byte[] plain = decryptOrNull(id, stored);
        if (plain == null) {
            throw new IllegalArgumentException("No encryption key of this instance fits");
        }
        return plain;
    }

    private byte @Nullable [] decryptOrNull(Digest id, byte[] stored) {
        if (stored[0] != ENCRYPTED) {
            return stored;
        }
        for (SecretKeySpec key : stored.length > 1 + NONCE + TAG_BITS / 8 ? keys : List.<SecretKeySpec>of()) {
            try {
                return cipher(Cipher.DECRYPT_MODE, key, id, stored)
                        .doFinal(stored, 1 + NONCE, stored.length - 1 - NONCE);
            } catch (GeneralSecurityException e) {
                LOG.log(Level.TRACE, "A key does not fit", e);
            }
        }
        return null;
    }

    /** Derives a key for each record. That binds a result to its id, and avoids GCM's limit on messages under one key. */
    private static Cipher cipher(int mode, SecretKeySpec key, Digest id, byte[] encrypted)
            throws GeneralSecurityException {
        Mac derive = Mac.getInstance("HmacSHA256");
        derive.init(key);
        Cipher cipher = Cipher.getInstance("AES/GCM/NoPadding");
        cipher.init(
                mode,
                new SecretKeySpec(derive.doFinal(id.bytes()), "AES"),
                new GCMParameterSpec(TAG_BITS, encrypted, 1, NONCE));
        return cipher;
    }
}
