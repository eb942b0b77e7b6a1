package dev.idem.it.tenants;

import dev.idem.it.rig.Stub;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import reactor.core.publisher.Mono;

/** Guarded and locked services, one for each way of finding the tenant. Each returns the number of its stub's run. */
class Payouts {

    @Idempotent(key = "#stubId")
    public int pay(String stubId) throws Exception {
        return Stub.run(stubId);
    }

    @Idempotent(key = "#stubId")
    public Mono<Integer> payLater(String stubId) {
        return Mono.fromCallable(() -> Stub.run(stubId));
    }

    @Idempotent(key = "#stubId", tenant = "#merchant", ignore = "merchant")
    public int payFor(String merchant, String stubId) throws Exception {
        return Stub.run(stubId);
    }

    @Idempotent(key = "#stubId", global = true)
    public int payOnceForAll(String stubId) throws Exception {
        return Stub.run(stubId);
    }

    @DistributedLock(name = "balance", key = "#account")
    public int withdraw(String account, String stubId) throws Exception {
        return Stub.run(stubId);
    }

    @DistributedLock(name = "balance", key = "#account", tenant = "#merchant")
    public int withdrawFor(String merchant, String account, String stubId) throws Exception {
        return Stub.run(stubId);
    }

    @DistributedLock(name = "balance", key = "#account")
    @Idempotent(key = "#stubId", tenant = "#merchant")
    public int withdrawOnceFor(String merchant, String account, String stubId) throws Exception {
        return Stub.run(stubId);
    }

    @DistributedLock(name = "rates", key = "#currency", global = true)
    public int updateRate(String currency, String stubId) throws Exception {
        return Stub.run(stubId);
    }
}
