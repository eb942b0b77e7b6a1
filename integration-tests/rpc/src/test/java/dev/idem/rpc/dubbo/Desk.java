package dev.idem.rpc.dubbo;

import java.util.concurrent.CompletableFuture;

/** A Dubbo service with one method for each way of guarding. */
public interface Desk {

    String plain(String id, String steps);

    String plainUnguarded(String id, String steps);

    String byOrder(String id, String steps);

    String impatient(String id, String steps);

    String delegate(String id, String steps);

    String locked(String id, String steps);

    String handedOff(String id, String steps);

    String relay(String id, String steps);

    String relayWithoutIdem(String id, String steps);

    CompletableFuture<String> later(String id, String steps);
}
