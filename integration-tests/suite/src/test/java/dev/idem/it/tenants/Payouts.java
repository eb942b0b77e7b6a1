package dev.idem.it.tenants;

import dev.idem.it.rig.Scene;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import reactor.core.publisher.Mono;

/** Guarded and locked services, one for each way of finding the tenant. Each returns the number of its scene's run. */
class Payouts {

    @Idempotent(key = "#scene")
    public int pay(String scene) throws Exception {
        return Scene.play(scene);
    }

    @Idempotent(key = "#scene")
    public Mono<Integer> payLater(String scene) {
        return Mono.fromCallable(() -> Scene.play(scene));
    }

    @Idempotent(key = "#scene", tenant = "#merchant", ignore = "merchant")
    public int payFor(String merchant, String scene) throws Exception {
        return Scene.play(scene);
    }

    @Idempotent(key = "#scene", global = true)
    public int payOnceForAll(String scene) throws Exception {
        return Scene.play(scene);
    }

    @DistributedLock(name = "balance", key = "#account")
    public int withdraw(String account, String scene) throws Exception {
        return Scene.play(scene);
    }

    @DistributedLock(name = "balance", key = "#account", tenant = "#merchant")
    public int withdrawFor(String merchant, String account, String scene) throws Exception {
        return Scene.play(scene);
    }

    @DistributedLock(name = "balance", key = "#account")
    @Idempotent(key = "#scene", tenant = "#merchant")
    public int withdrawOnceFor(String merchant, String account, String scene) throws Exception {
        return Scene.play(scene);
    }

    @DistributedLock(name = "rates", key = "#currency", global = true)
    public int updateRate(String currency, String scene) throws Exception {
        return Scene.play(scene);
    }
}
