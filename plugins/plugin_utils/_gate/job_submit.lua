-- Written by gpufleet's install_gate.yml, which also removes it. The site's own rules go into job_submit.site.lua.
-- A job declares its need in its comment: gpu_mem=600G for all of its GPUs together, or gpu_mem_per_gpu=70G.

local mode = "@MODE@"
local default_partition = "@DEFAULT@"
-- MiB of the largest GPU, by partition and type. Where a node could not be read it is -1, and nothing is judged.
local capacities = {
    -- @CAPACITIES@
}

local site_script = io.open("@SITE_SCRIPT@")
if site_script then
    site_script:close()
    dofile("@SITE_SCRIPT@")
end
local site_submit, site_modify = site_script and slurm_job_submit, site_script and slurm_job_modify

local units = { m = 1, g = 1024, t = 1024 * 1024 }

-- Returns MiB, or nil and the text that could not be read.
local function declared(comment, key)
    local text = (" " .. comment):match("[%s,;]" .. key .. "=([^%s,;]*)")
    if not text then return nil end
    local number, unit = text:lower():match("^([%d.]+)([mgt])i?b?$")
    if not tonumber(number or "") then return nil, key .. "=" .. text end
    return tonumber(number) * units[unit]
end

-- Slurm has spelt it gpu:h100:8, gres:gpu:h100:8, gres/gpu:h100:8 and gres/gpu:h100=8.
local function requested(tres)
    local count, kind, kinds = 0, nil, 0
    for entry in (tres or ""):gmatch("[^,]+") do
        local rest = (entry:gsub("^gres[:/]", "") .. ":"):match("^gpu[:=](.*)$")
        if rest then
            local first, second = rest:match("^([^:=]*)[:=]?([^:=]*)")
            local typed = first ~= "" and not first:match("^%d+$") or second ~= ""
            count, kind, kinds = count + (tonumber(typed and second or first) or 1), typed and first or nil, kinds + 1
        end
    end
    return count, kinds == 1 and kind or nil
end

local function given(value)
    return value and value > 0 and value < slurm.NO_VAL and value or nil
end

-- The most GPUs that the job can get, or nil where that is open; their type; and whether it asks for any.
local function gpus_of(job)
    local nodes = given(job.max_nodes) or given(job.min_nodes)
    local per_node = job.ntasks_per_node and job.ntasks_per_node < slurm.NO_VAL16 and job.ntasks_per_node or nil
    local tasks = given(job.num_tasks) or (nodes or 1) * (given(per_node) or 1)
    local ways = {
        { job.tres_per_job, 1 }, { job.tres_per_node, nodes or tasks }, { job.tres_per_task, tasks },
        { job.tres_per_socket, nil },
    }
    for _, way in ipairs(ways) do
        local count, kind = requested(way[1])
        -- An exclusive job gets every GPU of its nodes.
        if count > 0 then return job.shared ~= 0 and way[2] and count * way[2] or nil, kind, true end
    end
    return nil, nil, false
end

local function largest(partitions, kind)
    local best = 0
    for partition in partitions:gmatch("[^,]+") do
        for other, size in pairs(capacities[partition] or { [kind or ""] = -1 }) do
            if not kind or other == kind then
                if size < 0 then return nil end
                best = math.max(best, size)
            end
        end
    end
    return best > 0 and best or nil
end

local function gib(mib)
    return (string.format("%.1f", mib / 1024):gsub("%.0$", "")) .. " GiB"
end

-- What is wrong with the job, and whether that is certain.
local function objection(job)
    local total, unread = declared(job.comment or "", "gpu_mem")
    local each, unread_each = declared(job.comment or "", "gpu_mem_per_gpu")
    if unread or unread_each then
        return (unread or unread_each) .. " is not a size such as 70G, and was not checked.", false
    end
    local count, kind, asks = gpus_of(job)
    local size = (total or each) and asks and largest(job.partition or default_partition, kind)
    if not size then return nil end
    local advice = " 'gpufleet fit' shows what a model needs."
    local gpu = kind and kind .. " GPU" or "GPU"
    if each and each > size then
        return string.format("this job declares %s on each GPU, and the largest %s that it can get has %s. Shard the "
            .. "model, lower the batch size or ask for a larger GPU.%s", gib(each), gpu, gib(size), advice), true
    end
    if total and count and total > count * size then
        return string.format("this job declares %s of GPU memory, and asks for %d %s%s of %s, %s in all. Ask for at "
            .. "least %d, or use less memory.%s", gib(total), count, gpu, count == 1 and "" or "s", gib(size),
            gib(count * size), math.ceil(total / size), advice), true
    end
end

function slurm_job_submit(job, partitions, uid)
    if job.comment == "gpufleet:probe" then
        slurm.log_user("gpufleet:probe")
        return slurm.ERROR
    end
    -- The site's rules go first, since they may choose the partition.
    local result = site_submit and site_submit(job, partitions, uid) or slurm.SUCCESS
    if result ~= slurm.SUCCESS then return result end
    local ran, message, certain = pcall(objection, job)
    if not ran then
        slurm.log_error("gpufleet: admission control failed, and lets the job in: %s", tostring(message))
    elseif message then
        slurm.log_user("gpufleet: %s", message)
        if certain and mode == "reject" then return slurm.ESLURM_INVALID_GRES or slurm.ERROR end
    end
    return slurm.SUCCESS
end

function slurm_job_modify(job, record, partitions, uid)
    return site_modify and site_modify(job, record, partitions, uid) or slurm.SUCCESS
end

return slurm.SUCCESS
