package dev.idem.stack;

import dev.idem.servers.Daemon;
import dev.idem.servers.Database;
import dev.idem.servers.Machine;
import dev.idem.servers.RedisServer;
import dev.idem.stack.mall.MallApplication;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.beans.factory.support.BeanDefinitionRegistryPostProcessor;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

/** The mall in a JVM of its own, with one MariaDB for its two databases, and one Redis. */
final class RunningMall implements AutoCloseable {

    final int port = Machine.freePort();
    final JdbcTemplate master;
    final JdbcTemplate pay;
    final Daemon jvm;

    private final Database mariadb = Database.mariadb();
    private final RedisServer redis = new RedisServer();

    RunningMall() {
        String masterUrl = mariadb.create();
        String payUrl = mariadb.create();
        master = new JdbcTemplate(new DriverManagerDataSource(masterUrl, Database.USER, ""));
        pay = new JdbcTemplate(new DriverManagerDataSource(payUrl, Database.USER, ""));
        jvm = Daemon.java(
                port,
                List.of(Daemon.javaProgram()),
                Daemon.SMALL_JVM,
                RunningMall.class.getName(),
                List.of(
                        "--server.port=" + port,
                        "--mall.master-url=" + masterUrl.replace("jdbc:mariadb:", "jdbc:mysql:"),
                        "--mall.pay-url=" + payUrl.replace("jdbc:mariadb:", "jdbc:mysql:"),
                        "--spring.data.redis.port=" + redis.port(),
                        "--guard=" + System.getProperty("guard")));
    }

    /** With --guard=off, removes Idem's advice. That shows whether a test fails when nothing guards the methods. */
    public static void main(String[] arguments) {
        boolean off = List.of(arguments).contains("--guard=off");
        new SpringApplicationBuilder(MallApplication.class)
                .sources(off ? new Class<?>[] {GuardOff.class} : new Class<?>[0])
                .run(arguments);
    }

    static final class GuardOff implements BeanDefinitionRegistryPostProcessor {
        @Override
        public void postProcessBeanDefinitionRegistry(BeanDefinitionRegistry registry) {
            Stream.of("idemAdvisor", "idemGuardedMethods", "idemEndpoint")
                    .filter(registry::containsBeanDefinition)
                    .forEach(registry::removeBeanDefinition);
        }
    }

    @Override
    public void close() {
        jvm.close();
        redis.close();
        mariadb.close();
    }
}
