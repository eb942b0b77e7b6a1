package dev.idem.rpc.dubbo;

import dev.idem.rpc.Till;
import dev.idem.rpc.Work;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.dubbo.config.annotation.DubboService;
import org.apache.dubbo.rpc.AsyncContext;
import org.apache.dubbo.rpc.RpcContext;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.transaction.annotation.Transactional;

@DubboService
class DeskService implements Desk {

    private final ExecutorService threads = Executors.newCachedThreadPool();

    @Autowired
    private Work work;

    @Autowired
    private Till.Cashier cashier;

    @Autowired
    private Desks desks;

    @Override
    @Idempotent
    @Transactional
    public String plain(String id, String steps) {
        return work.run(id, steps);
    }

    @Override
    @Transactional
    public String plainUnguarded(String id, String steps) {
        return work.run(id, steps);
    }

    @Override
    @Idempotent(key = "#id", message = "That order is paid")
    public String byOrder(String id, String steps) {
        return work.run(id, steps);
    }

    @Override
    @Idempotent(waitFor = "0s", content = "@work.arrive(#id)")
    public String impatient(String id, String steps) {
        return work.run(id, steps);
    }

    @Override
    @DistributedLock(key = "@work.arrive(#id)")
    public String locked(String id, String steps) {
        return work.run(id, steps);
    }

    @Override
    public String delegate(String id, String steps) {
        return cashier.take(id, steps);
    }

    @Override
    @Idempotent(waitFor = "0s", content = "@work.arrive(#id)")
    public CompletableFuture<String> later(String id, String steps) {
        return CompletableFuture.supplyAsync(() -> work.run(id, steps), threads);
    }

    @Override
    @Idempotent
    public String handedOff(String id, String steps) {
        AsyncContext context = RpcContext.startAsync();
        threads.execute(() -> context.write(work.run(id, steps)));
        return null;
    }

    @Override
    public String relayWithoutIdem(String id, String steps) {
        return desks.ofOtherApplication.plain(id, steps);
    }

    /** Makes two equal calls while it serves one, and then one that is replayed. */
    @Override
    public String relay(String id, String steps) {
        desks.dubbo.plain(id, steps);
        desks.dubbo.plain(id, steps);
        RpcContext.getClientAttachment().setAttachment("idempotency-key", id + " own");
        desks.dubbo.plain(id + " own", steps);
        RpcContext.getClientAttachment().setAttachment("idempotency-key", id + " own");
        return desks.dubbo.plain(id + " own", steps);
    }
}
