<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.idem</groupId>
    <artifactId>idem-integration-tests</artifactId>
    <version>0.1.0-SNAPSHOT</version>
  </parent>

  <artifactId>idem-suite</artifactId>
  <description>The suite, on the oldest Boot.</description>

  <dependencies>
    <dependency>
      <groupId>com.baomidou</groupId>
      <artifactId>mybatis-plus-spring-boot3-starter</artifactId>
      <version>${mybatis-plus.version}</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <profiles>
    <!-- To save time in ./dev test. Tests tagged "once" may race the clock, and have the cores to themselves,
         unless they are tagged "patient" too. -->
    <profile>
      <id>checks</id>
      <properties>
        <!-- The unit tests and the run on the newest Boot verify Idem's bytecode. -->
        <test.jvm-options>-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote</test.jvm-options>
      </properties>
      <build>
        <plugins>
          <plugin>
            <artifactId>maven-surefire-plugin</artifactId>
            <executions>
              <execution>
                <id>default-test</id>
                <configuration>
                  <groups>!once | patient</groups>
                  <forkCount>2</forkCount>
                </configuration>
              </execution>
              <execution>
                <id>alone</id>
                <goals>
                  <goal>test</goal>
                </goals>
                <configuration>
                  <groups>once &amp; !patient</groups>
                </configuration>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
