package dev.idem.engine;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.TokenService;
import dev.idem.internal.claim.Claims;
import dev.idem.internal.claim.OwnerIds;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Store;
import dev.idem.store.TransactionLostException;
import java.security.SecureRandom;
import java.util.Base64;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Issues tokens, and spends those that no guarded call spends. */
public final class Tokens implements TokenService {

    private static final String OPERATION = "validateAndConsumeToken";
    private static final SecureRandom RANDOM = new SecureRandom();
    private static final int RANDOM_BYTES = 18;
    private static final int LENGTH = RANDOM_BYTES / 3 * 4;

    private final Engine engine;

    Tokens(Engine engine) {
        this.engine = engine;
    }

    /** Spares the store what cannot be a token. */
    static boolean isWellFormed(String token) {
        return token.length() == LENGTH;
    }

    public String issue(Caller caller) {
        byte[] random = new byte[RANDOM_BYTES];
        RANDOM.nextBytes(random);
        String token = Base64.getUrlEncoder().encodeToString(random);
        Settings settings = engine.settings();
        engine.storeFor(true).issue(call(token, caller).id(settings.namespace()), Settings.millis(settings.tokenTtl()));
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
        if (!isWellFormed(token)) {
            throw new IdemException.TokenInvalid();
        }
        Store store = engine.storeFor(true);
        Claim wanted = call(token, caller(userId)).claim(engine.settings());
        engine.transactions().requireFollowable();
        Claim alone = wanted.by(OwnerIds.next(), wanted.times());
        Claim claim = Claims.joinableTransaction(store, engine.transactions()) == null ? alone : alone.inTransaction();
        Found found;
        try {
            found = engine.claims().send(store, List.of(claim), () -> store.spend(claim));
        } catch (TransactionLostException lost) {
            throw Claims.failCallers(store, lost);
        }
        if (found == Found.Signal.NO_SUCH_TOKEN) {
            throw new IdemException.TokenInvalid();
        }
        if (found instanceof Found.Existing record && record.state() != Found.State.RUNNING) {
            throw new IdemException.Duplicate(OPERATION);
        }
        if (found != Found.Signal.ACQUIRED) {
            throw new IdemException.InProgress(OPERATION);
        }
    }

    private Caller caller(String userId) {
        Caller caller = new Caller(userId, engine.currentCaller().tenant());
        if (caller.id() == null) {
            throw new IdemException.CallerUnknown();
        }
        engine.requireTenant(OPERATION, caller.tenant());
        return caller;
    }

    private Call call(String token, Caller caller) {
        return new Call(
                OPERATION,
                Call.Kind.TOKEN,
                token,
                caller,
                Digest.NONE,
                engine.settings().defaults(),
                false);
    }
}
