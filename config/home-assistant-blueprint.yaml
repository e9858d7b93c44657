# Home Assistant: sends each warning and alarm of every vibmon node to a phone.
# Copy it to blueprints/automation/vibmon.yaml in Home Assistant's configuration folder, and make an automation from it.
blueprint:
  name: vibmon to a phone
  description: Sends the reason, the finding and the advice of each warning, alarm and worsening.
  domain: automation
  homeassistant:
    min_version: 2024.10.0
  input:
    phone:
      name: Notify action
      description: The companion app makes one for each phone, such as notify.mobile_app_pixel.
      selector:
        text:

mode: queued
max: 100

triggers:
  - trigger: mqtt
    topic: vibmon/+/+/event
    qos: 1

conditions:
  - condition: template
    value_template: >-
      {{ trigger.payload_json.kind in ['condition', 'worsened'] and trigger.payload_json.state in ['warning', 'alarm'] }}

actions:
  - action: !input phone
    data:
      title: "{{ trigger.payload_json.sensor }}: {{ trigger.payload_json.state }}"
      message: |-
        {% set event = trigger.payload_json %}
        {{ [event.reason, event.get('finding'), event.get('advice')] | select | join('\n') }}
