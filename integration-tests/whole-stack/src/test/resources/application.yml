# The test supplies the port, the addresses of the two databases and of Redis, and nothing else that Idem reads.
server:
  address: 127.0.0.1

spring:
  application:
    name: mall
  datasource:
    druid:
      stat-view-servlet:
        enabled: true
        allow: 127.0.0.1
    dynamic:
      primary: master
      strict: true
      druid:
        filters: stat,wall
        initial-size: 1
        max-active: 8
        max-wait: 10000
        validation-query: SELECT 1
      datasource:
        master:
          url: ${mall.master-url}
          username: root
          password: ""
          driver-class-name: com.mysql.cj.jdbc.Driver
          init:
            schema: classpath:db/master.sql
        pay:
          url: ${mall.pay-url}
          username: root
          password: ""
          driver-class-name: com.mysql.cj.jdbc.Driver
          init:
            schema: classpath:db/pay.sql
  data:
    redis:
      host: 127.0.0.1

sa-token:
  token-name: satoken
  is-read-cookie: false
  is-print: false

mybatis-plus:
  global-config:
    banner: false

mall:
  notify-secret: test

idem.store: jdbc
idem.token.store: redis
idem.retry-on: dev.idem.stack.mall.BizException
idem.unless: "#result.code != 200"
idem.lease: 5s
