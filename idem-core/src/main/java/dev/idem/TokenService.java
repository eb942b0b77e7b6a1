package dev.idem;

import org.jspecify.annotations.Nullable;

/** One-time tokens, for code that issues or spends them by hand. It is thread safe. */
public interface TokenService {

    /**
     * Issues a random token that only this user, in the current tenant, can spend.
     *
     * @throws IdemException.StoreUnavailable if the store is down
     */
    String createToken(String userId);

    /**
     * Checks and spends a token atomically. In a transaction on the database that holds the tokens, a rollback
     * makes the token good again. Anywhere else it stays spent.
     *
     * @throws IdemException.KeyMissing if the token is null or blank
     * @throws IdemException.TokenInvalid if it is unknown, expired or another user's
     * @throws IdemException.Duplicate if it was spent
     * @throws IdemException.InProgress if a call that is still running holds it
     * @throws IdemException.StoreUnavailable if the store is down
     */
    void validateAndConsumeToken(@Nullable String token, String userId);
}
