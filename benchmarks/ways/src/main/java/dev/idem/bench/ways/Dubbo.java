package dev.idem.bench.ways;

import dev.idem.bench.Testbed;
import dev.idem.bench.app.Business;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.dubbo.config.annotation.DubboReference;
import org.apache.dubbo.config.annotation.DubboService;
import org.apache.dubbo.config.spring.context.annotation.EnableDubbo;
import org.apache.dubbo.rpc.RpcContext;
import org.springframework.context.annotation.Import;

/** A Dubbo method with Idem's filters on provider and consumer, one with neither, and one that calls a guarded service. The calls go through a socket. */
@EnableDubbo
@Import({Dubbo.Unguarded.class, Dubbo.CallingService.class, Dubbo.Guarded.class})
@SuppressWarnings("NullAway.Init")
class Dubbo {

    /** 127.0.0.1 as one number. Given a host that begins with "127.", Dubbo listens on every interface. */
    private static final String LOOPBACK = "2130706433";

    private static final String URL = "dubbo://" + LOOPBACK + ":${dubbo.protocol.port}";

    public interface Orders {
        String place(String order);
    }

    @DubboService(group = "unguarded", filter = "-idem")
    public static class Unguarded implements Orders {
        @Override
        public String place(String order) {
            return Business.work().status();
        }
    }

    @DubboService(group = "inside", filter = "-idem")
    public static class CallingService implements Orders {
        private final Services services;

        CallingService(Services services) {
            this.services = services;
        }

        @Override
        public String place(String order) {
            return services.order(order).status();
        }
    }

    @DubboService(group = "guarded")
    public static class Guarded implements Orders {
        @Override
        @Idempotent
        public String place(String order) {
            return Business.work().status();
        }
    }

    @DubboReference(id = "unguardedOrders", url = URL, group = "unguarded", filter = "-idem")
    private Orders unguarded;

    @DubboReference(id = "insideOrders", url = URL, group = "inside", filter = "-idem")
    private Orders callingService;

    @DubboReference(id = "guardedOrders", url = URL, group = "guarded")
    private Orders guarded;

    /** Keeps Dubbo from probing the network interfaces, and returns the application's arguments. */
    static Stream<String> prepare() {
        System.setProperty("dubbo.network.interface.ignored", ".*");
        return Stream.of(
                "--dubbo.application.qos-enable=false",
                "--dubbo.application.enable-file-cache=false",
                "--dubbo.application.shutwait=1",
                "--dubbo.registry.address=N/A",
                "--dubbo.metrics.export-metrics-service=false",
                "--dubbo.consumer.timeout=10000",
                "--dubbo.consumer.check=false",
                "--dubbo.consumer.lazy=true",
                "--dubbo.provider.host=" + LOOPBACK,
                "--dubbo.protocol.name=dubbo",
                "--dubbo.protocol.host=" + LOOPBACK,
                "--dubbo.protocol.port=" + Machine.freePort());
    }

    List<Way> ways(Testbed testbed) {
        return List.of(
                Way.of("service in Dubbo", testbed, callTo(unguarded), callTo(callingService)),
                Way.of("Dubbo", testbed, callTo(unguarded), callTo(guarded)));
    }

    private static Consumer<String> callTo(Orders orders) {
        return key -> {
            RpcContext.getClientAttachment().setAttachment("User-Id", "alice");
            orders.place(key);
        };
    }
}
