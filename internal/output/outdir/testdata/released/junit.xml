<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="shop" tests="1" failures="0" errors="0" time="1.824">
  <testsuite name="app linux/amd64" tests="1" failures="0" errors="0" time="0.813" skipped="0" timestamp="2026-12-27T09:48:15">
    <properties>
      <property name="digest" value="sha256:c4dacdb40a8e256c489ef6b79834c6dac05f61777949d46a836f34aca2860cc0"></property>
      <property name="log" value="logs/app.log"></property>
      <property name="size" value="download 107 B, stored 6 B, visible 6 B, hidden 0 B"></property>
    </properties>
    <testcase name="build" classname="app linux/amd64" time="0.813"></testcase>
  </testsuite>
</testsuites>
