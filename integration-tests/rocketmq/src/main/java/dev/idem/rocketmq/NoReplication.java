package dev.idem.rocketmq;

/** Leaves the replication port closed, since RocketMQ would open it on every interface. */
public final class NoReplication extends org.apache.rocketmq.store.ha.DefaultHAService {

    @Override
    public void start() {}
}
