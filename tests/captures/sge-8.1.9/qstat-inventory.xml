<?xml version='1.0'?>
<job_info  xmlns:xsd="http://arc.liv.ac.uk/repos/darcs/sge/source/dist/util/resources/schemas/qstat/qstat.xsd">
  <queue_info>
    <Queue-List>
      <name>all.q@node1</name>
      <qtype>BIP</qtype>
      <slots_used>4</slots_used>
      <slots_resv>0</slots_resv>
      <slots_total>8</slots_total>
      <load_avg>1.97266</load_avg>
      <arch>lx-amd64</arch>
      <resource name="mem_total" type="hl">23.538G</resource>
      <resource name="gpu" type="hc">1</resource>
      <resource name="h_rt" type="qf">infinity</resource>
      <job_list state="running">
        <JB_job_number>1</JB_job_number>
        <JAT_prio>0.50000</JAT_prio>
        <JB_name>a.sh</JB_name>
        <JB_owner>alice</JB_owner>
        <state>r</state>
        <JAT_start_time>2026-12-25T04:50:43</JAT_start_time>
        <slots>4</slots>
        <full_job_name>a.sh</full_job_name>
        <requested_pe name="pernode4">8</requested_pe>
        <granted_pe name="pernode4">8</granted_pe>
        <hard_request name="gpu" resource_contribution="0.000000">0.25</hard_request>
        <hard_request name="h_rt" resource_contribution="0.000000">6</hard_request>
        <binding>NONE</binding>
      </job_list>
    </Queue-List>
    <Queue-List>
      <name>all.q@node2</name>
      <qtype>BIP</qtype>
      <slots_used>4</slots_used>
      <slots_resv>0</slots_resv>
      <slots_total>8</slots_total>
      <load_avg>1.97266</load_avg>
      <arch>lx-amd64</arch>
      <resource name="mem_total" type="hl">23.538G</resource>
      <resource name="gpu" type="hc">1</resource>
      <resource name="h_rt" type="qf">infinity</resource>
      <job_list state="running">
        <JB_job_number>1</JB_job_number>
        <JAT_prio>0.50000</JAT_prio>
        <JB_name>a.sh</JB_name>
        <JB_owner>alice</JB_owner>
        <state>r</state>
        <JAT_start_time>2026-12-25T04:50:43</JAT_start_time>
        <slots>4</slots>
        <full_job_name>a.sh</full_job_name>
        <requested_pe name="pernode4">8</requested_pe>
        <granted_pe name="pernode4">8</granted_pe>
        <hard_request name="gpu" resource_contribution="0.000000">0.25</hard_request>
        <hard_request name="h_rt" resource_contribution="0.000000">6</hard_request>
        <binding>NONE</binding>
      </job_list>
    </Queue-List>
    <Queue-List>
      <name>all.q@node3</name>
      <qtype>BIP</qtype>
      <slots_used>0</slots_used>
      <slots_resv>0</slots_resv>
      <slots_total>8</slots_total>
      <load_avg>1.97266</load_avg>
      <arch>lx-amd64</arch>
      <state>d</state>
      <resource name="mem_total" type="hl">23.538G</resource>
      <resource name="gpu" type="hc">2</resource>
      <resource name="h_rt" type="qf">infinity</resource>
    </Queue-List>
  </queue_info>
  <job_info>
  </job_info>
</job_info>
