package dev.idem.internal;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.TokenService;
import dev.idem.internal.claim.ClaimAcquirer;
import dev.idem.internal.claim.ClaimContext;
import dev.idem.internal.claim.ClaimRequest;
import dev.idem.internal.claim.StoredIds;
import dev.idem.internal.runtime.Settings;
import dev.idem.spi.Call;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Store;
import java.security.SecureRandom;
import java.util.Base64;
import org.jspecify.annotations.Nullable;

/** Issues one-time tokens, and spends those that code checks by hand. A guarded call spends its token as it claims a key. */
final class Tokens implements TokenService {
    private static final String OPERATION = "validateAndConsumeToken";
    private static final SecureRandom RANDOM = new SecureRandom();

    private final ClaimContext context;
    private final Settings settings;

    Tokens(ClaimContext context) {
        this.context = context;
        this.settings = context.settings();
    }

    String issue(Caller caller) {
        byte[] random = new byte[StoredIds.TOKEN_BYTES];
        RANDOM.nextBytes(random);
        String token = Base64.getUrlEncoder().encodeToString(random);
        settings.tokenStore()
                .issue(StoredIds.idOf(call(token, caller), settings), Settings.millis(settings.tokenTtl()));
        return token;
    }

    @Override
    public String createToken(String userId) {
        return issue(caller(userId));
    }

    @Override
    public void validateAndConsumeToken(@Nullable String token, String userId) {
        if (token == null || token.isBlank()) {
            throw new IdemException.KeyMissing("the token");
        }
        if (!StoredIds.canBeToken(token)) {
            throw new IdemException.TokenInvalid();
        }
        Store store = settings.tokenStore();
        Claim claim = StoredIds.claimOf(call(token, caller(userId)), settings);
        context.transactions().requireFollowable();
        new ClaimAcquirer(context, store, ClaimRequest.toSpend(claim))
                .acquire(
                        context.joinableTransaction(store) == null
                                ? ClaimAcquirer.Placement.NO_TRANSACTION
                                : ClaimAcquirer.Placement.CALLERS_TRANSACTION);
    }

    private Caller caller(String userId) {
        Caller caller = new Caller(userId, context.currentCaller().tenant());
        if (caller.id() == null) {
            throw new IdemException.CallerUnknown();
        }
        if (context.lacksTenant(caller.tenant())) {
            throw context.observers().refused(OPERATION, new IdemException.TenantUnknown(OPERATION));
        }
        return caller;
    }

    private Call call(String token, Caller caller) {
        return new Call(OPERATION, Call.Kind.TOKEN, token, caller, Digest.NONE, settings.defaults(), false);
    }
}
