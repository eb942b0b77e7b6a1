package dev.idem.rocketmq;

import java.lang.reflect.Field;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.rocketmq.broker.BrokerController;
import org.apache.rocketmq.common.BrokerConfig;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.namesrv.NamesrvConfig;
import org.apache.rocketmq.namesrv.NamesrvController;
import org.apache.rocketmq.remoting.netty.NettyClientConfig;
import org.apache.rocketmq.remoting.netty.NettyRemotingClient;
import org.apache.rocketmq.remoting.netty.NettyServerConfig;
import org.apache.rocketmq.store.config.MessageStoreConfig;

/** A name server and a broker on loopback. The arguments are their two ports and then the topics. */
public final class RocketServer {

    private static final String LOOPBACK = "127.0.0.1";

    private RocketServer() {}

    public static void main(String[] arguments) throws Exception {
        // Without it the name server takes the broker for an ancient one, and ignores its topics.
        System.setProperty(
                "rocketmq.remoting.version", String.valueOf(org.apache.rocketmq.common.MQVersion.CURRENT_VERSION));
        NamesrvController names = new NamesrvController(new NamesrvConfig(), listening(arguments[0]));
        names.initialize();
        names.start();
        // Its own client is aimed at this machine's outer address, and would connect in three seconds.

        Field addresses = NettyRemotingClient.class.getDeclaredField("namesrvAddrList");
        addresses.setAccessible(true);
        ((AtomicReference<?>) addresses.get(names.getRemotingClient())).set(null);

        BrokerConfig settings = new BrokerConfig();
        settings.setBrokerIP1(LOOPBACK);
        settings.setBrokerIP2(LOOPBACK);
        settings.setNamesrvAddr(LOOPBACK + ":" + arguments[0]);
        MessageStoreConfig store = new MessageStoreConfig();
        store.setMappedFileSizeCommitLog(8 << 20);
        store.setMessageDelayLevel("1s ".repeat(18).strip());
        store.setTimerWheelEnable(false);
        store.setDiskMaxUsedSpaceRatio(95);
        BrokerController broker =
                new BrokerController(settings, listening(arguments[1]), new NettyClientConfig(), store);
        broker.initialize();
        for (String topic : Arrays.copyOfRange(arguments, 2, arguments.length)) {
            broker.getTopicConfigManager().updateTopicConfig(new TopicConfig(topic, 1, 1));
        }
        broker.start();
        for (int tries = 0;
                tries < 300 && names.getRouteInfoManager().pickupTopicRouteData(arguments[2]) == null;
                tries++) {
            Thread.sleep(100);
            broker.registerBrokerAll(false, false, true);
        }
        System.out.println("RocketServer is up");
    }

    private static NettyServerConfig listening(String port) {
        NettyServerConfig config = new NettyServerConfig();
        config.setBindAddress(LOOPBACK);
        config.setListenPort(Integer.parseInt(port));
        return config;
    }
}
