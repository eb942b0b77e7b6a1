package dev.idem.it.rig;

import static org.assertj.core.api.Assertions.catchThrowable;

import dev.idem.SetupException;
import dev.idem.servers.Daemon;
import dev.idem.servers.Database;
import dev.idem.servers.Machine;
import dev.idem.store.Store;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.awaitility.Awaitility;
import org.springframework.beans.factory.support.BeanDefinitionRegistryPostProcessor;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.core.env.Environment;

/** The beans and properties of a test application. Each call of {@link #start} or {@link #fork} starts a new instance. */
public final class Setup {

    private final List<Class<?>> beans = new ArrayList<>(List.of(Base.class));
    private final Map<String, Object> properties = new HashMap<>();
    private final Map<String, Object> singletons = new HashMap<>();

    private final List<String> options = new ArrayList<>(List.of(
            "-Xmx256m",
            "-XX:+UnlockDiagnosticVMOptions",
            "-XX:-BytecodeVerificationRemote",
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
            "-Dguard=" + System.getProperty("guard")));
    private String java = Daemon.javaProgram();

    public Setup(Class<?>... beans) {
        add(beans);
    }

    public Setup add(Class<?>... more) {
        beans.addAll(List.of(more));
        return this;
    }

    public Setup set(String name, Object value) {
        properties.put(name, value);
        return this;
    }

    public String get(String name) {
        return String.valueOf(properties.get(name));
    }

    /** Turns on the auto-configurations of one of the {@link Features}, such as "jpa" or "kafka". */
    public Setup with(String feature) {
        properties.merge("test.with", feature, (old, added) -> old + "," + added);
        return this;
    }

    public Setup bean(String name, Object bean) {
        singletons.put(name, bean);
        return this;
    }

    public Setup redisAt(int port) {
        return set("spring.data.redis.host", Machine.LOOPBACK).set("spring.data.redis.port", port);
    }

    /** Adds lock4j, with its locks on the shared Redis server. */
    public Setup withLock4j() {
        // Its timer may fail after its application has closed, which would fail whichever test is then waiting.
        Awaitility.doNotCatchUncaughtExceptionsByDefault();
        return with("lock4j").with("redis").redisAt(Servers.REDIS.get().port());
    }

    /** Puts the database behind dynamic-datasource's router, as its primary, which is named {@code master}. */
    public Setup withDynamicDataSource() {
        return with("dynamic-datasource")
                .set("spring.datasource.dynamic.datasource.master.url", get("spring.datasource.url"))
                .set("spring.datasource.dynamic.datasource.master.username", Database.USER)
                .set("spring.datasource.dynamic.hikari.min-idle", 1);
    }

    /** Adds MyBatis-Plus. The application names its mappers with {@code @MapperScan}. */
    public Setup withMyBatisPlus() {
        return with("mybatis-plus").add(MyBatisPlus.class).set("mybatis-plus.global-config.banner", false);
    }

    public Setup on(Web server) {
        set("test.server", server);
        return server == Web.NETTY ? set("spring.main.web-application-type", "reactive") : this;
    }

    /** Adds options for a forked instance. */
    public Setup jvm(String... more) {
        options.addAll(List.of(more));
        return this;
    }

    /** Chooses the java program of a forked instance. */
    public Setup java(String program) {
        java = program;
        return this;
    }

    public Setup withoutWeb() {
        return set("spring.main.web-application-type", "none");
    }

    /** Starts an instance in a JVM of its own, which can be killed and paused. */
    public Forked fork(String... wrapper) {
        int port = Machine.freePort();
        List<String> arguments = new ArrayList<>(arguments());
        arguments.add("--server.port=" + port);
        arguments.add("--spring.main.sources="
                + beans.stream().skip(1).map(Class::getName).collect(Collectors.joining(",")));
        List<String> launcher =
                Stream.concat(Stream.of(wrapper), Stream.of(java)).toList();
        return new Forked(port, Daemon.java(port, launcher, options, Setup.class.getName(), arguments));
    }

    public static void main(String[] arguments) {
        SpringApplication application = new SpringApplication(Base.class);
        application.addInitializers(Web::install);
        application.run(arguments);
    }

    private List<String> arguments() {
        return properties.entrySet().stream()
                .map(entry -> "--" + entry.getKey() + "=" + entry.getValue())
                .toList();
    }

    public App start() {
        SpringApplication application = new SpringApplication(beans.toArray(Class<?>[]::new));
        application.setRegisterShutdownHook(false);
        application.addInitializers(Web::install);
        application.addInitializers(context -> singletons.forEach(context.getBeanFactory()::registerSingleton));
        ConfigurableApplicationContext context = application.run(arguments().toArray(String[]::new));
        if ("memory".equals(properties.get("idem.store"))) {
            // Later instances get the same MemoryStore, just as they would all reach the same Redis or database.
            singletons.putIfAbsent("sharedStore", context.getBean(Store.class));
        }
        return new App(context);
    }

    /** Starts an application that Idem must reject, and returns the exception that stopped it. */
    public SetupException startupFailure() {
        return Stream.iterate(catchThrowable(() -> start().close()), Objects::nonNull, Throwable::getCause)
                .filter(SetupException.class::isInstance)
                .map(SetupException.class::cast)
                .findFirst()
                .orElseThrow(() -> new AssertionError("Idem did not refuse the set-up"));
    }

    /** The configuration that every test application has. */
    @EnableAutoConfiguration
    @Import(Effects.class)
    public static class Base {

        /** With -Dguard=off, removes Idem's advice. That shows whether a test fails when nothing guards the method. */
        @Bean
        static BeanDefinitionRegistryPostProcessor guardSwitch(Environment environment) {
            return registry -> {
                if ("off".equals(environment.getProperty("guard"))) {
                    registry.removeBeanDefinition("idemAdvisor");
                    registry.removeBeanDefinition("idemGuardedMethods");
                    registry.removeBeanDefinition("idemEndpoint");
                    registry.removeBeanDefinition("idemJobFinder");
                }
            };
        }
    }
}
