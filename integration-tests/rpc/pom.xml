<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <!-- Not the suite's parent, whose applications show that Idem starts without these frameworks. -->
  <parent>
    <groupId>dev.idem</groupId>
    <artifactId>idem-parent</artifactId>
    <version>0.1.0-SNAPSHOT</version>
    <relativePath>../../pom.xml</relativePath>
  </parent>

  <artifactId>idem-rpc-tests</artifactId>
  <description>gRPC and Dubbo, on real servers and with no web stack.</description>

  <properties>
    <maven.install.skip>true</maven.install.skip>
    <excludedGroups>soak</excludedGroups>
    <grpc-starter.group>org.springframework.grpc</grpc-starter.group>
    <grpc-starter>spring-grpc-server-spring-boot-starter</grpc-starter>
    <grpc-starter.version>${spring-grpc.version}</grpc-starter.version>
    <aspects-starter>spring-boot-starter-aop</aspects-starter>
    <!-- Dubbo would otherwise probe each network interface for its own address. -->
    <test.jvm-options>-Ddubbo.network.interface.ignored=.*</test.jvm-options>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.idem</groupId>
      <artifactId>idem-spring-boot-starter</artifactId>
      <version>${project.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>dev.idem</groupId>
      <artifactId>idem-test</artifactId>
      <version>${project.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>dev.idem</groupId>
      <artifactId>idem-test-servers</artifactId>
      <version>${project.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.springframework.boot</groupId>
      <artifactId>spring-boot-starter-jdbc</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.springframework.boot</groupId>
      <artifactId>spring-boot-starter-data-redis</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.springframework.boot</groupId>
      <artifactId>${aspects-starter}</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.springframework.boot</groupId>
      <artifactId>spring-boot-test</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.springframework.retry</groupId>
      <artifactId>spring-retry</artifactId>
      <version>2.0.13</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.h2database</groupId>
      <artifactId>h2</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>${grpc-starter.group}</groupId>
      <artifactId>${grpc-starter}</artifactId>
      <version>${grpc-starter.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>io.grpc</groupId>
      <artifactId>grpc-stub</artifactId>
      <version>${grpc.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>io.grpc</groupId>
      <artifactId>grpc-protobuf</artifactId>
      <version>${grpc.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.apache.dubbo</groupId>
      <artifactId>dubbo-spring-boot-starter</artifactId>
      <version>${dubbo.version}</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <profiles>
    <!-- ./dev soak runs this. -->
    <profile>
      <id>boot-4</id>
      <properties>
        <spring-boot.version>${newest-boot.version}</spring-boot.version>
        <grpc-starter.group>org.springframework.boot</grpc-starter.group>
        <grpc-starter>spring-boot-starter-grpc-server</grpc-starter>
        <grpc-starter.version>${newest-boot.version}</grpc-starter.version>
        <grpc.version>1.84.1</grpc.version>
        <aspects-starter>spring-boot-starter-aspectj</aspects-starter>
      </properties>
    </profile>
  </profiles>
</project>
