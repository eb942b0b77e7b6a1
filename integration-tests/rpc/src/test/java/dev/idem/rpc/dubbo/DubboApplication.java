package dev.idem.rpc.dubbo;

import dev.idem.servers.FaultyLink;
import dev.idem.servers.Machine;
import java.util.List;
import org.apache.dubbo.config.spring.context.annotation.EnableDubbo;
import org.springframework.context.annotation.Import;

/** Provider and consumer in one application, with no registry. Even the address N/A would start a metadata service. */
@EnableDubbo
@Import(Desks.class)
public class DubboApplication {

    /** 127.0.0.1 as one number. Given a host that begins with "127.", Dubbo listens on every interface. */
    private static final String LOOPBACK = "2130706433";

    private static final int PORT = Machine.freePort();
    private static final int TRIPLE_PORT = Machine.freePort();

    static final FaultyLink LINK = new FaultyLink(PORT);

    public static List<String> properties() {
        return List.of(
                "dubbo.enabled=true",
                "dubbo.application.qos-enable=false",
                "dubbo.application.enable-file-cache=false",
                "dubbo.application.shutwait=1",
                "dubbo.application.name=shop",
                "dubbo.application.register-mode=interface",
                "dubbo.metrics.export-metrics-service=false",
                "dubbo.consumer.timeout=40000",
                "dubbo.consumer.check=false",
                "dubbo.consumer.lazy=true",
                "dubbo.protocols.dubbo.name=dubbo",
                // This pool gives a call the thread of the one before it, which shows what a call leaves behind.
                "dubbo.protocols.dubbo.threadpool=cached",
                "dubbo.protocols.dubbo.host=" + LOOPBACK,
                "dubbo.protocols.dubbo.port=" + PORT,
                "dubbo.protocols.tri.name=tri",
                "dubbo.protocols.tri.host=" + LOOPBACK,
                "dubbo.protocols.tri.port=" + TRIPLE_PORT,
                "dubbo.provider.host=" + LOOPBACK,
                "stock.url=dubbo://" + LOOPBACK + ":" + PORT,
                "faulty.url=dubbo://" + LOOPBACK + ":" + LINK.port(),
                "triple.url=tri://" + LOOPBACK + ":" + TRIPLE_PORT);
    }
}
